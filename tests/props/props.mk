PACKAGES += lld llvm

VECTORS := $(BUILD)/tests/props/vectors-pie $(BUILD)/tests/props/vectors-fixed
$(BUILD)/tests/props/vectors-pie: VECTOR_FLAGS := -fPIE -pie
$(BUILD)/tests/props/vectors-fixed: VECTOR_FLAGS := -fno-PIE -no-pie
$(VECTORS): tests/props/programs/vectors.S
	@mkdir -p $(@D)
	$(CC) $(VECTOR_FLAGS) -Wl,-z,noseparate-code $< -o $@

$(addprefix $(BUILD)/tests/props/test_,blocks damage measure program): \
	$(BUILD)/sanitized/tests/props/vectors.o $(VECTORS)
$(BUILD)/tests/props/test_damage: $(BUILD)/sanitized/tests/props/fuzz_module.o

# `make fuzz-module` runs libFuzzer on the ELF reader and the disassembler, under ASan and UBSan.
FUZZ_SECONDS ?= 60
$(BUILD)/tests/props/fuzz_module: tests/props/fuzz_module.c $(wildcard props/*.[ch] util/*.[ch])
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(SANITIZE) -g -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp \
		$(filter %.c,$^) $(LDLIBS) -o $@

.PHONY: fuzz-module
fuzz-module: $(BUILD)/tests/props/fuzz_module $(VECTORS)
	mkdir -p $<.corpus && cp $(VECTORS) $<.corpus
	$< $<.corpus -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/
