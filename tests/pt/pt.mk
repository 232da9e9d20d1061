$(BUILD)/tests/pt/test_decoder: $(BUILD)/sanitized/tests/pt/synthetic.o

# `make fuzz-decoder` runs libFuzzer on the PT decoder. It needs clang.
FUZZ_SECONDS ?= 30
$(BUILD)/tests/pt/fuzz_decoder: tests/pt/fuzz_decoder.c tests/pt/synthetic.c \
		$(addprefix pt/,decoder.c image.c memo.c reference.c replay.c walk.c) \
		$(BUILD)/sanitized/libslime.a
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(WARNINGS) -g $(SANITIZE) -fsanitize=fuzzer $^ $(LDLIBS) -o $@

.PHONY: fuzz-decoder test-traces
fuzz-decoder: $(BUILD)/tests/pt/fuzz_decoder
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/

# Other projects' traces, in the folder that docs/intel-pt.md describes.
test-traces: $(BUILD)/slime-pt
	$(if $(PT_TRACES),,$(error give the folder of traces as PT_TRACES=DIR; see docs/intel-pt.md))
	SLIME_BUILD=$(abspath $(BUILD)) PT_TRACES=$(abspath $(PT_TRACES)) \
		$(PYTHON) -m pytest -q -s -m wide tests/pt/test_public_traces.py $(PYTEST_FLAGS)
