# `make deps GOAL...` installs the Debian or Ubuntu packages that those goals need, and then makes
# them. `make deps` alone installs those of `make test`; deps-wide and its like add one more set.

# What every goal needs: a compiler and the libraries. The benchmarks are of Clang's build, and GCC
# is the smaller download.
packages.build := $(if $(filter gcc,$(CC)),gcc libc6-dev,clang) make libzydis-dev libipt-dev \
	libelf-dev libdw-dev libxxhash-dev libjansson-dev libncurses-dev libseccomp-dev libzip-dev \
	libpcap-dev
packages.deb := dpkg-dev
packages.fuzz := clang libclang-rt-dev

# The test tools, the compilers of the fixtures, and the stock programs.
packages.test := $(packages.deb) $(packages.fuzz) gdb valgrind strace \
	libcmocka-dev python3-pytest python3-pytest-xdist \
	afl++ gnuplot-nox groff-base tmux binutils gcc g++ lld llvm musl-tools \
	zlib1g-dev libjemalloc2 lcov libc6-dbg libdebuginfod1 \
	bzip2 cflow jhead libjpeg-turbo-progs libtiff-tools libxml2-utils mp3gain poppler-utils
packages.wide := $(packages.test) bc busybox-static dc default-jdk-headless ffmpeg file gawk \
	golang-go guile-3.0 jq libgdk-pixbuf2.0-bin lua5.4 luajit m4 mawk openssl php-cli ripgrep ruby \
	rustc shellcheck sqlite3 tcl upx-ucl xz-utils zstd
packages.kernel := $(packages.test) busybox-static cpio qemu-system-x86
packages.slurm := $(packages.test) iproute2 munge slurm-client slurmctld slurmd
packages.browser := $(packages.test) chromium
packages.bench := $(packages.test) cmake ffmpeg golang-go llvm-dev lua5.4
packages.lint := $(packages.test) clang-format clang-tidy flake8 mypy shellcheck \
	libcjson-dev libcmark-dev libexpat1-dev libhttp-parser-dev libyaml-dev llvm-dev
packages.distros := debootstrap git

MORE_DEPS := $(addprefix deps-,wide kernel slurm browser bench lint)
other_goals := $(filter-out deps,$(MAKECMDGOALS))

# A goal's set is named by its last word (test-wide), or else by its first (bench-maze).
set_of = $(or $(packages.$(lastword $(subst -, ,$1))),$(packages.$(firstword $(subst -, ,$1))))
wanted = $(sort $(packages.build) $(foreach goal,$(or $(other_goals),test),$(call set_of,$(goal))))

AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
APT_GET = $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300

# Debian 12 has UPX only in its backports, which are added to the sources for this once.
ifeq ($(shell . /etc/os-release && echo $$VERSION_CODENAME),bookworm)
ifneq ($(filter upx-ucl,$(wanted)),)
APT_GET += -o Dir::Etc::SourceList=$(abspath $(BUILD))/sources.list
deps: $(BUILD)/sources.list
endif
endif

$(BUILD)/sources.list: $(wildcard /etc/apt/sources.list)
	$(QUIET)mkdir -p $(@D)
	$(QUIET)apt-get indextargets --no-release-info --format 'deb $$(REPO_URI) bookworm-backports main' \
		'Release: bookworm' 'Component: main' | head -n 1 | cat $^ - > $@

# Asks for no password when nothing is missing.
.PHONY: deps $(MORE_DEPS)
$(MORE_DEPS): deps
deps:
	$(QUIET)if dpkg-query -W -f '$${db:Status-Status}\n' $(wanted) 2>&1 | grep -qvx installed; then \
		set -x; $(APT_GET) update; $(APT_GET) install -y --no-install-recommends $(wanted); fi

# In `make -j deps test`, the compiler has to be there before anything is compiled.
ifneq ($(filter deps $(MORE_DEPS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
