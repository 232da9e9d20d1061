# `make bench` measures everything; `make bench BENCH_FLAGS=--help` shows how to choose.
BENCH_PACKAGES += afl++ cmake dpkg-dev ffmpeg gnuplot-nox llvm lua5.4
LINT_PACKAGES += libcjson-dev libcmark-dev libexpat1-dev libhttp-parser-dev libyaml-dev

$(BUILD)/bench/replay: $(BUILD)/plain/bench/replay.o $(BUILD)/plain/libslime.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

test-programs: $(BUILD)/bench/replay

.PHONY: bench
bench: $(BUILD)/slime-pt $(BUILD)/bench/replay
	@$(PYTHON) -m bench --build $(BUILD) $(BENCH_FLAGS)
