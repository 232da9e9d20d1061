# Unit tests are tests/FOLDER/test_*.c: cmocka programs under ASan and UBSan, linked with the
# helpers in tests/support/. Tests of whole commands are tests/FOLDER/test_*.py.
PACKAGES += libcmocka-dev libclang-rt-dev python3-pytest python3-pytest-xdist
PYTHON ?= /usr/bin/python3

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(wildcard tests/support/*.c))

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/sanitized/%.o $(TEST_SUPPORT) $(BUILD)/sanitized/libslime.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LDLIBS) -lcmocka -o $@

# Other *.mk files add the programs that their tests need as prerequisites of test-programs.
.PHONY: test test-programs
test-programs: $(BUILD)/slime-pt $(UNIT_TESTS)
test: test-programs
	SLIME_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n auto tests $(PYTEST_FLAGS)
