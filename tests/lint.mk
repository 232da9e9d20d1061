# `make lint` checks layout, types and likely faults in every source file.
LINT_PACKAGES += clang-format clang-tidy flake8 mypy shellcheck

sources = $(sort $(patsubst ./%,%,$(shell find . \( -name '.?*' -o -name build -o -path './$(BUILD)' \
	-o -name slime-out \) -prune -o -type f -name '$1' -print)))

.PHONY: lint lint-format lint-scripts lint-tidy
lint: lint-format lint-scripts lint-tidy

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(call sources,*.[ch]) $(call sources,*.cc)

lint-scripts:
	flake8 --max-line-length 100 $(call sources,*.py)
	$(foreach folder,$(sort $(dir $(filter-out tests/%,$(call sources,*.py)))),\
		mypy --strict --cache-dir $(BUILD)/mypy $(folder) &&) true
	shellcheck .ci/run $(foreach kind,sh bash sbatch,$(call sources,*.$(kind)))

# The kernel module needs the kernel's headers. The analyzer's default budget of paths would make
# this take minutes; `make lint-tidy TIDY_NODES=225000` gives it that.
TIDY_NODES ?= 10000
lint-tidy:
	@echo clang-tidy
	@printf '%s\n' $(filter-out tests/pt/kernel/stand_in.c,$(call sources,*.c)) | \
		xargs -P $$(nproc) -I FILE clang-tidy --quiet FILE -- $(LANGUAGE) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
