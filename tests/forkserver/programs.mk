# The compilers and stock programs that the executor and the translator are tested with.
PACKAGES += gcc g++ musl-tools binutils bzip2 cflow jhead libjpeg-turbo-progs libtiff-tools \
	libxml2-utils mp3gain poppler-utils
WIDE_PACKAGES += golang-go rustc ffmpeg libgdk-pixbuf2.0-bin bc busybox-static dc file gawk \
	jq lua5.4 m4 mawk openssl sqlite3 tcl xz-utils zstd default-jdk-headless guile-3.0 \
	luajit php-cli ripgrep ruby shellcheck

# Every installed program of tests/soft/test_debian.py, natively and translated, and the other
# tests that are too slow for `make test`.
.PHONY: test-wide
test-wide: $(BUILD)/slime-pt $(BUILD)/bench/replay
	SLIME_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n auto -m wide tests $(PYTEST_FLAGS)
