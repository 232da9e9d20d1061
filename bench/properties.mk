# `make bench-properties` compares the block properties with LLVM's IR. It measures no time.
BENCH_PACKAGES += lld llvm llvm-dev
LINT_PACKAGES += llvm-dev

$(BUILD)/bench/ir_properties: bench/ir_properties.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $< $$(llvm-config --ldflags --libs) -o $@

.PHONY: bench-properties
bench-properties: $(BUILD)/slime-pt $(BUILD)/bench/ir_properties
	@$(PYTHON) -m bench.properties --build $(BUILD) $(BENCH_FLAGS)
