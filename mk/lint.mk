# `make lint` checks layout, types and likely faults in every source file.

sources = $(sort $(patsubst ./%,%,$(shell find . \( -name '.?*' -o -name build -o -path './$(BUILD)' \
	-o -name slime-out \) -prune -o -type f -name '$1' -print)))

.PHONY: lint lint-format lint-scripts lint-tidy
lint: lint-format lint-scripts lint-tidy

lint-format:
	@echo clang-format
	$(QUIET)clang-format --dry-run --Werror $(call sources,*.[ch]) $(call sources,*.cc)

lint-scripts:
	@echo flake8, mypy, shellcheck
	$(QUIET)flake8 --max-line-length 100 $(call sources,*.py)
	$(QUIET)$(foreach folder,$(sort $(dir $(filter-out tests/%,$(call sources,*.py)))),\
		mypy --strict --cache-dir $(BUILD)/mypy $(folder) &&) true
	$(QUIET)shellcheck .ci/run $(foreach kind,sh bash sbatch,$(call sources,*.$(kind)))

# The kernel module needs the kernel's headers. The analyzer's default budget of paths would make
# this take minutes; `make lint-tidy TIDY_NODES=225000` gives it that.
TIDY_NODES ?= 10000
lint-tidy:
	@echo clang-tidy
	$(QUIET)printf '%s\n' $(filter-out tests/pt/kernel/stand_in.c,$(call sources,*.c)) | \
		xargs -P $$(nproc) -I FILE clang-tidy --quiet FILE -- $(LANGUAGE) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
