# `make` builds build/slime-pt, and `make V=1` shows the commands.
VERSION := 0.1.0
BUILD ?= build
ifeq ($(origin CC),default)
CC := clang
endif
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

# libstdc++ demangles the names in crash reports.
LDLIBS := -lZydis -lipt -ldw -lelf -lxxhash -ljansson -lncursesw -lseccomp -lzip -lpcap -lm \
	-l:libstdc++.so.6

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla -Wwrite-strings -Wimplicit-fallthrough -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -DSLIME_VERSION='"$(VERSION)"' -march=x86-64-v2 -I. -I$(BUILD)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

# $(call under,FOLDERS,PATTERN): the matching files at any depth.
under = $(sort $(if $(wildcard $1),$(shell find $(wildcard $1) -type f -name '$2')))
# $(call plain,SOURCES): their objects.
plain = $(1:%.c=$(BUILD)/plain/%.o)

# $(call step,VERB) starts a command that makes $@, and shows one short line in its place.
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
QUIET := $(if $(filter 1,$(V)),,@)
step = $(QUIET)$(if $(QUIET),$(if $(SILENT),,printf '  %-4s %s\n' $1 $@ && ))mkdir -p $(@D) &&

# The library is everything below tools/, but for the code that runs outside slime-pt's process.
LIBRARY_SOURCES := $(filter-out forkserver/agent/% forkserver/caller/% forkserver/heap/% \
	forkserver/sandbox/main.c soft/runtime/%,$(call under,util props sched forkserver pt soft fuzz,*.c))
TOOL_SOURCES := $(call under,tools,*.c)

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/slime-pt

$(BUILD)/slime-pt: $(call plain,$(TOOL_SOURCES)) $(BUILD)/plain/libslime.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/plain/libslime.a: $(call plain,$(LIBRARY_SOURCES))

$(BUILD)/%.a:
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/plain/%.o: %.c
	$(call step,CC) $(COMPILE) -c $< -o $@

clean:
	rm -rf $(BUILD)

include mk/embedded.mk mk/install.mk mk/tests.mk mk/lint.mk mk/bench.mk mk/deps.mk
-include $(call under,$(BUILD)/plain $(BUILD)/sanitized $(BUILD)/agent,*.d)
