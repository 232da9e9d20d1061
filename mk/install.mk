# What a user asks for: `make demo`, `make install`, `make uninstall` and `make deb`.
PREFIX ?= /usr/local
MAINTAINER ?= slime-pt <slime-pt@localhost>

MANUAL := $(BUILD)/slime-pt.1
DEB := $(BUILD)/slime-pt_$(VERSION)_amd64.deb
DEB_ROOT := $(BUILD)/deb/debian/slime-pt

installed_program = $(DESTDIR)$(PREFIX)/bin/slime-pt
installed_manual = $(DESTDIR)$(PREFIX)/share/man/man1/slime-pt.1
installed_completion = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/slime-pt
installed_docs = $(DESTDIR)$(PREFIX)/share/doc/slime-pt

$(MANUAL): tools/package/slime-pt.1.in tools/package/manual.awk $(BUILD)/slime-pt
	$(call step,MAN) awk -v program=$(BUILD)/slime-pt -v version=$(VERSION) \
		-f tools/package/manual.awk $< > $@

.PHONY: install uninstall deb
all: $(MANUAL)
install: all
	$(QUIET)install -D -m 755 $(BUILD)/slime-pt "$(installed_program)"
	$(QUIET)install -D -m 644 $(MANUAL) "$(installed_manual)"
	$(QUIET)install -D -m 644 tools/package/completion.bash "$(installed_completion)"
	$(QUIET)install -D -m 644 -t "$(installed_docs)" README.md
	$(QUIET)install -D -m 644 -t "$(installed_docs)/docs" $(wildcard docs/*.*)
	$(QUIET)install -D -m 644 -t "$(installed_docs)/examples" $(wildcard examples/*.*)
	$(QUIET)install -D -m 644 -t "$(installed_docs)/examples/seeds" $(wildcard examples/seeds/*)

uninstall:
	$(QUIET)rm -f "$(installed_program)" "$(installed_manual)" "$(installed_completion)"
	$(QUIET)rm -rf "$(installed_docs)"

# dpkg-shlibdeps works out the dependencies; it wants to run beside a debian/control file.
deb: all
	$(QUIET)rm -rf $(BUILD)/deb
	$(QUIET)$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=$(DEB_ROOT)
	$(QUIET)strip --strip-unneeded $(DEB_ROOT)/usr/bin/slime-pt
	$(QUIET)gzip -9n $(DEB_ROOT)/usr/share/man/man1/slime-pt.1
	$(QUIET)install -d -m 755 $(DEB_ROOT)/DEBIAN
	$(QUIET)touch $(BUILD)/deb/debian/control
	$(QUIET)cd $(BUILD)/deb && dpkg-shlibdeps debian/slime-pt/usr/bin/slime-pt
	$(QUIET){ cat tools/package/control; echo 'Version: $(VERSION)'; echo 'Maintainer: $(MAINTAINER)'; \
		echo Installed-Size: $$(du -sk $(DEB_ROOT) | cut -f1); \
		sed 's/^shlibs:Depends=/Depends: /' $(BUILD)/deb/debian/substvars; } > $(DEB_ROOT)/DEBIAN/control
	$(QUIET)dpkg-deb --root-owner-group --build $(DEB_ROOT) $(DEB)

$(BUILD)/examples/%: examples/%.c
	$(call step,CC) $(CC) -O2 -s $(WARNINGS) $< -o $@

# The demo fuzzes an optimized, stripped program from no seeds, and stops at its first crash.
DEMO_OUTPUT := $(BUILD)/demo

.PHONY: demo
demo: all $(BUILD)/examples/sprite
	$(QUIET)rm -rf $(DEMO_OUTPUT)
	$(BUILD)/slime-pt --until-crash -V 120 -o $(DEMO_OUTPUT) -- $(BUILD)/examples/sprite @@
	@echo
	@cat $(DEMO_OUTPUT)/default/bugs/*/report.txt
