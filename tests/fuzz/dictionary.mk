# `make fuzz-dictionary` runs libFuzzer on the dictionary reader, under ASan and UBSan.
FUZZ_SECONDS ?= 60

$(BUILD)/tests/fuzz/fuzz_dictionary: tests/fuzz/fuzz_dictionary.c fuzz/mutate/dictionary.c \
		$(wildcard util/*.c)
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(SANITIZE) -g -fsanitize=fuzzer $^ -lxxhash -o $@

.PHONY: fuzz-dictionary
fuzz-dictionary: $(BUILD)/tests/fuzz/fuzz_dictionary
	$< -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/
