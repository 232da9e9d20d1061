# `make deps` installs what building and `make test` need. Each of the other goals adds what one
# more target needs, as in `make deps-slurm test-slurm`.
MORE_DEPS := deps-lint deps-kernel deps-slurm deps-browser deps-wide deps-bench
deps-lint = $(LINT_PACKAGES)
deps-kernel = $(KERNEL_PACKAGES)
deps-slurm = $(SLURM_PACKAGES)
deps-browser = $(BROWSER_PACKAGES)
deps-wide = $(WIDE_PACKAGES)
deps-bench = $(BENCH_PACKAGES)

AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
APT_GET = $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300
wanted = $(sort $(PACKAGES) $(foreach goal,$(filter $(MORE_DEPS),$(MAKECMDGOALS)),$($(goal))))

# Asks for no password when nothing is missing.
.PHONY: deps $(MORE_DEPS)
$(MORE_DEPS): deps
deps:
	@if dpkg-query -W -f '$${db:Status-Status}\n' $(wanted) 2>&1 | grep -qvx installed; then \
		set -x; $(APT_GET) update; $(APT_GET) install -y --no-install-recommends $(wanted); fi

# In `make -j deps test`, the compiler has to be there before anything is compiled.
ifneq ($(filter deps $(MORE_DEPS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
