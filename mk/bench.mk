# `make bench` measures everything; `make bench BENCH_FLAGS=--help` shows how to choose.
.PHONY: bench bench-maze bench-servers bench-properties bench-decoder
bench: $(BUILD)/slime-pt $(BUILD)/bench/replay $(BUILD)/bench/pace
	$(QUIET)$(PYTHON) -m bench --build $(BUILD) $(BENCH_FLAGS)

$(addprefix $(BUILD)/bench/,replay pace client): $(BUILD)/%: $(BUILD)/plain/%.o \
		$(BUILD)/plain/libslime.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

bench-maze: all $(BUILD)/examples/maze
	$(QUIET)$(PYTHON) -m bench.maze --build $(BUILD)

bench-servers: $(BUILD)/slime-pt $(BUILD)/bench/client
	$(QUIET)$(PYTHON) -m bench.servers --build $(BUILD) $(BENCH_FLAGS)

# Compares the block properties with LLVM's IR. It measures no time.
bench-properties: $(BUILD)/slime-pt $(BUILD)/bench/ir_properties
	$(QUIET)$(PYTHON) -m bench.properties --build $(BUILD) $(BENCH_FLAGS)

$(BUILD)/bench/ir_properties: bench/ir_properties.c
	$(call step,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $< $$(llvm-config --ldflags --libs) -o $@

# The decoder's benchmarks. Each is slime-pt with one more file, which wraps some of its calls.
PT_BENCHES := $(addprefix $(BUILD)/bench/,pt_warm pt_peer pt_campaign)

bench-decoder: $(BUILD)/slime-pt $(PT_BENCHES)
	$(QUIET)$(PYTHON) -m bench.decoding --build $(BUILD) $(PT_TRACES:%=--traces %) $(BENCH_FLAGS)

$(PT_BENCHES): $(BUILD)/bench/%: $(call plain,bench/%.c bench/pt_libipt.c $(TOOL_SOURCES)) \
		$(BUILD)/plain/libslime.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $(WRAP) $^ $(LDLIBS) -o $@

test-programs: $(BUILD)/bench/replay $(BUILD)/bench/pace $(PT_BENCHES)
