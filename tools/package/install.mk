# `make install`, `make uninstall` and `make deb`.
PACKAGES += dpkg-dev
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
	awk -v program=$(BUILD)/slime-pt -v version=$(VERSION) -f tools/package/manual.awk $< > $@

.PHONY: install uninstall deb
all test-programs: $(MANUAL)
install: all
	install -D -m 755 $(BUILD)/slime-pt "$(installed_program)"
	install -D -m 644 $(MANUAL) "$(installed_manual)"
	install -D -m 644 tools/package/completion.bash "$(installed_completion)"
	install -D -m 644 -t "$(installed_docs)" README.md
	install -D -m 644 -t "$(installed_docs)/docs" $(wildcard docs/*.*)
	install -D -m 644 -t "$(installed_docs)/examples" $(filter-out %.mk,$(wildcard examples/*.*))
	install -D -m 644 -t "$(installed_docs)/examples/seeds" $(wildcard examples/seeds/*)

uninstall:
	rm -f "$(installed_program)" "$(installed_manual)" "$(installed_completion)"
	rm -rf "$(installed_docs)"

# dpkg-shlibdeps works out the dependencies; it wants to run beside a debian/control file.
deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install PREFIX=/usr DESTDIR=$(DEB_ROOT)
	strip --strip-unneeded $(DEB_ROOT)/usr/bin/slime-pt
	gzip -9n $(DEB_ROOT)/usr/share/man/man1/slime-pt.1
	install -d -m 755 $(DEB_ROOT)/DEBIAN
	touch $(BUILD)/deb/debian/control
	cd $(BUILD)/deb && dpkg-shlibdeps debian/slime-pt/usr/bin/slime-pt
	{ cat tools/package/control; echo 'Version: $(VERSION)'; echo 'Maintainer: $(MAINTAINER)'; \
		echo Installed-Size: $$(du -sk $(DEB_ROOT) | cut -f1); \
		sed 's/^shlibs:Depends=/Depends: /' $(BUILD)/deb/debian/substvars; } > $(DEB_ROOT)/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB_ROOT) $(DEB)
