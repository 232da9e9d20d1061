# `make demo` fuzzes an optimized, stripped program from no seeds, and stops at its first crash.
EXAMPLE := $(BUILD)/examples/sprite
DEMO_OUTPUT := $(BUILD)/demo

$(BUILD)/examples/%: examples/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -s $(WARNINGS) $< -o $@

.PHONY: demo
test-programs: $(EXAMPLE)
demo: all $(EXAMPLE)
	@rm -rf $(DEMO_OUTPUT)
	$(BUILD)/slime-pt --until-crash -V 120 -o $(DEMO_OUTPUT) -- $(EXAMPLE) @@
	@echo
	@cat $(DEMO_OUTPUT)/default/bugs/*/report.txt

# A bug behind each kind of comparison, and silent heap errors.
test-programs: $(BUILD)/examples/maze
