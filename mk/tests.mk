# The tests, which docs/testing.md describes.
PYTEST = SLIME_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q
# A test waits for a third of its time, so run three for two cores.
WORKERS = $$(($$(nproc) * 3 / 2))

.PHONY: test test-programs test-wide test-traces test-slurm test-kernel test-distros
test: test-programs
	$(QUIET)$(PYTEST) -n $(WORKERS) tests $(PYTEST_FLAGS)

test-wide: $(BUILD)/slime-pt $(BUILD)/bench/replay
	$(QUIET)$(PYTEST) -n $(WORKERS) -m wide tests $(PYTEST_FLAGS)

# Unit tests are tests/FOLDER/test_*.c: cmocka programs under ASan and UBSan, linked with the
# helpers in tests/support/. Tests of whole commands are tests/FOLDER/test_*.py.
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))
sanitized = $(1:%.c=$(BUILD)/sanitized/%.o)

# Linker options by which each __wrap_NAME in the objects takes the calls to NAME.
WRAP = $$(nm -P $(filter %.o,$^) | sed -n 's/^__wrap_\([^ ]*\) T.*/-Wl,--wrap=\1/p')

test-programs: all $(UNIT_TESTS) $(BUILD)/examples/sprite $(BUILD)/examples/maze

$(BUILD)/sanitized/%.o: %.c
	$(call step,CC) $(COMPILE) $(SANITIZE) -c $< -o $@

$(BUILD)/sanitized/libslime.a: $(call sanitized,$(LIBRARY_SOURCES))
$(BUILD)/sanitized/libtools.a: $(call sanitized,$(filter-out tools/main.c,$(TOOL_SOURCES)))

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/sanitized/%.o $(call sanitized,$(wildcard tests/support/*.c)) \
		$(BUILD)/sanitized/libslime.a
	$(call step,LINK) $(CC) $(SANITIZE) $(LDFLAGS) $(WRAP) $(filter %.o,$^) \
		$(filter %/libtools.a,$^) $(BUILD)/sanitized/libslime.a $(LDLIBS) -lcmocka -o $@

VECTORS := $(BUILD)/tests/props/vectors-pie $(BUILD)/tests/props/vectors-fixed
$(BUILD)/tests/props/vectors-pie: VECTOR_FLAGS := -fPIE -pie
$(BUILD)/tests/props/vectors-fixed: VECTOR_FLAGS := -fno-PIE -no-pie
$(VECTORS): tests/props/programs/vectors.S
	$(call step,CC) $(CC) $(VECTOR_FLAGS) -Wl,-z,noseparate-code $< -o $@

$(filter $(BUILD)/tests/tools/%,$(UNIT_TESTS)): $(BUILD)/sanitized/libtools.a
$(filter $(BUILD)/tests/props/%,$(UNIT_TESTS)): $(call sanitized,tests/props/vectors.c) $(VECTORS)
$(BUILD)/tests/props/test_damage: $(call sanitized,tests/props/fuzz_module.c)
$(BUILD)/tests/pt/test_decoder: $(call sanitized,tests/pt/synthetic.c)

# libFuzzer on the readers of untrusted files. It is guided by the sources named for each.
FUZZ_SECONDS ?= 60
FUZZ_FLAGS = -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/
FUZZERS := $(addprefix $(BUILD)/tests/,fuzz/fuzz_dictionary props/fuzz_module pt/fuzz_decoder)
$(BUILD)/tests/fuzz/fuzz_dictionary: $(call under,fuzz,dictionary*.c) $(call under,util,*.c)
$(BUILD)/tests/props/fuzz_module: $(call under,props util,*.c)
$(BUILD)/tests/props/fuzz_module: FUZZ_COVERAGE := -fno-sanitize-coverage=trace-cmp
$(BUILD)/tests/pt/fuzz_decoder: tests/pt/synthetic.c $(call under,pt,*.c)

$(FUZZERS): $(BUILD)/%: $(BUILD)/sanitized/%.o $(BUILD)/sanitized/libslime.a
	$(call step,CC) clang $(LANGUAGE) $(WARNINGS) -g $(SANITIZE) -fsanitize=fuzzer $(FUZZ_COVERAGE) \
		$(WRAP) $(filter %.c %.o,$^) $(filter %.a,$^) $(LDLIBS) -o $@

.PHONY: fuzz-dictionary fuzz-decoder fuzz-module
fuzz-dictionary: $(BUILD)/tests/fuzz/fuzz_dictionary
	$< $(FUZZ_FLAGS)

fuzz-decoder: $(BUILD)/tests/pt/fuzz_decoder
	$< $(FUZZ_FLAGS)

fuzz-module: $(BUILD)/tests/props/fuzz_module $(VECTORS)
	$(QUIET)mkdir -p $<.corpus && cp $(VECTORS) $<.corpus
	$< $<.corpus $(FUZZ_FLAGS)

# Other projects' traces, in the folder that docs/intel-pt.md describes.
test-traces: $(BUILD)/slime-pt
	$(if $(PT_TRACES),,$(error give the folder of traces as PT_TRACES=DIR; see docs/intel-pt.md))
	$(QUIET)PT_TRACES=$(abspath $(PT_TRACES)) $(PYTEST) -s -m wide tests/pt/test_public_traces.py \
		$(PYTEST_FLAGS)

# A job on a real one-node cluster. The cluster has namespaces of its own, so it listens only on a
# loopback that nothing else can reach, and none of it outlives the test.
test-slurm: $(BUILD)/slime-pt
	$(QUIET)unshare $(if $(AS_ROOT),--map-current-user --keep-caps) \
		--net --uts --pid --fork --kill-child --mount-proc \
		env $(PYTEST) tests/tools/slurm_cluster.py $(PYTEST_FLAGS)

# The PT tracer under Debian's kernel in QEMU, with a stand-in PMU. The kernel's packages are
# unpacked under $(BUILD), not installed.
KERNEL := $(abspath $(BUILD))/kernel

$(KERNEL)/vmlinuz:
	$(QUIET)rm -rf $(KERNEL)
	$(call step,GET) cd $(KERNEL) && \
	needs() { apt-cache depends $$1 | sed -n 's/.*Depends: \(linux-[ihk]\)/\1/p'; } && \
	image=$$(needs linux-image-cloud-amd64) && headers=$$(needs linux-headers-cloud-amd64) && \
	apt-get -qq -o APT::Sandbox::User=$$(id -un) download $$image $$headers $$(needs $$headers) && \
	for package in *.deb; do dpkg-deb -x $$package root && rm $$package || exit; done && \
	ln -s root/usr/src/$$headers headers && ln -s root/usr/src/*-common common && \
	cp $$(find root -name overlay.ko) . && cp root/boot/vmlinuz-* vmlinuz

$(KERNEL)/stand_in.ko: tests/pt/kernel/stand_in.c $(KERNEL)/vmlinuz
	$(QUIET)cp $< $(KERNEL)
	$(QUIET)printf '%s\n' 'obj-m := stand_in.o' 'ccflags-y := -Wno-declaration-after-statement' \
		> $(KERNEL)/Kbuild
	$(call step,CC) env -i PATH="$$PATH" make -s -C $(KERNEL)/headers -f $(KERNEL)/common/Makefile \
		M=$(KERNEL) CONFIG_DEBUG_INFO_BTF_MODULES= modules

test-kernel: $(BUILD)/slime-pt $(KERNEL)/stand_in.ko
	$(QUIET)$(PYTEST) tests/pt/kernel/in_qemu.py $(PYTEST_FLAGS)

# `make deps demo` and `make deps test` on other releases of Debian.
DISTROS ?= trixie sid
DISTRO_ROOTS ?= /var/cache/slime-pt-roots

test-distros:
	$(QUIET)tests/distros/run.sh "$(DISTRO_ROOTS)" $(DISTROS)
