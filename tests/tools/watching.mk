# The status screen is tested in tmux, and the report in Chromium where that is installed.
PACKAGES += tmux groff-base
BROWSER_PACKAGES += chromium

$(BUILD)/tests/tools/test_watching: \
	$(patsubst %,$(BUILD)/sanitized/tools/%.o,summary/advice text/format summary/history report/html text/progress summary/totals)
