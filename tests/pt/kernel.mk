# `make test-kernel` runs slime-pt's PT tracer under Debian's kernel in QEMU, with a stand-in PMU.
# The kernel's packages are unpacked under $(BUILD), not installed.
KERNEL_PACKAGES += qemu-system-x86 busybox-static cpio gcc
KERNEL := $(abspath $(BUILD))/kernel

$(KERNEL)/vmlinuz:
	@rm -rf $(KERNEL) && mkdir -p $(KERNEL)
	cd $(KERNEL) && needs() { apt-cache depends $$1 | sed -n 's/.*Depends: \(linux-[ihk]\)/\1/p'; } && \
	image=$$(needs linux-image-cloud-amd64) && headers=$$(needs linux-headers-cloud-amd64) && \
	apt-get -qq -o APT::Sandbox::User=$$(id -un) download $$image $$headers $$(needs $$headers) && \
	for package in *.deb; do dpkg-deb -x $$package root && rm $$package || exit; done && \
	ln -s root/usr/src/$$headers headers && ln -s root/usr/src/*-common common && \
	cp $$(find root -name overlay.ko) . && cp root/boot/vmlinuz-* vmlinuz

$(KERNEL)/stand_in.ko: tests/pt/kernel/stand_in.c $(KERNEL)/vmlinuz
	@cp $< $(KERNEL)
	@printf '%s\n' 'obj-m := stand_in.o' 'ccflags-y := -Wno-declaration-after-statement' \
		> $(KERNEL)/Kbuild
	@env -i PATH="$$PATH" make -s -C $(KERNEL)/headers -f $(KERNEL)/common/Makefile M=$(KERNEL) \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules

.PHONY: test-kernel
test-kernel: $(BUILD)/slime-pt $(KERNEL)/stand_in.ko
	SLIME_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q tests/pt/kernel/in_qemu.py $(PYTEST_FLAGS)
