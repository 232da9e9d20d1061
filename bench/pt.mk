# The decoder's benchmarks. Each is slime-pt with one more file, which wraps some of its calls.
PT_BENCHES := $(BUILD)/bench/pt_warm $(BUILD)/bench/pt_campaign
$(BUILD)/bench/pt_warm: WRAPPED := decoder_create decoder_run
$(BUILD)/bench/pt_campaign: WRAPPED := decoder_create decoder_run executor_batch_run \
	tracing_open tracing_close

$(PT_BENCHES): $(BUILD)/bench/%: $(BUILD)/plain/bench/%.o $(BUILD)/plain/bench/pt_libipt.o \
		$(TOOL_SOURCES:%.c=$(BUILD)/plain/%.o) $(BUILD)/plain/libslime.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(WRAPPED:%=-Wl,--wrap=%) $^ $(LDLIBS) -o $@

.PHONY: bench-decoder
test-programs: $(PT_BENCHES)
bench-decoder: $(BUILD)/slime-pt $(PT_BENCHES)
	@$(PYTHON) -m bench.decoding --build $(BUILD) $(PT_TRACES:%=--traces %) $(BENCH_FLAGS)
