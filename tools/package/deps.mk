# `make deps` installs what building and testing need. `make deps-extra` installs, besides, what
# `make lint`, `make test-kernel` and `make test-slurm` need.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
APT_GET = $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300

# Asks for no password when nothing is missing.
define install_packages
@if dpkg-query -W -f '$${db:Status-Status}\n' $(sort $1) 2>&1 | grep -qvx installed; then \
	set -x; $(APT_GET) update; $(APT_GET) install -y --no-install-recommends $(sort $1); fi
endef

.PHONY: deps deps-extra
deps:
	$(call install_packages,$(PACKAGES))
deps-extra:
	$(call install_packages,$(PACKAGES) $(LINT_PACKAGES) $(KERNEL_PACKAGES) $(SLURM_PACKAGES))

# In `make -j deps test`, the compiler has to be there before anything is compiled.
ifneq ($(filter deps deps-extra,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
