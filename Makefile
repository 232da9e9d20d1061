# `make` builds build/slime-pt. Each folder's *.mk file adds its own rules.
VERSION := 0.1.0
BUILD ?= build
ifeq ($(origin CC),default)
CC := clang
endif
CFLAGS ?= -O2 -g

# The Debian and Ubuntu packages that `make deps` installs.
PACKAGES := clang make libzydis-dev libipt-dev libelf-dev libdw-dev libxxhash-dev \
	libjansson-dev libncurses-dev libseccomp-dev
LDLIBS := -lZydis -lipt -ldw -lelf -lxxhash -ljansson -lncursesw -lseccomp -lm

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla -Wwrite-strings -Wimplicit-fallthrough -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -DSLIME_VERSION='"$(VERSION)"' -march=x86-64-v2 -I. -I$(BUILD)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# In the order in which they may include each other.
LIBRARY_SOURCES := $(wildcard $(addsuffix /*.c,util props sched forkserver forkserver/common pt soft fuzz fuzz/*)) \
	forkserver/sandbox/tree.c forkserver/sandbox/descriptor.c
TOOL_SOURCES := $(wildcard tools/*.c tools/*/*.c)

# Both objects of a source file, plain and sanitized: $(call objects,a/b.c): a/embedded.txt
objects = $(1:%.c=$(BUILD)/plain/%.o) $(1:%.c=$(BUILD)/sanitized/%.o)

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/slime-pt

$(BUILD)/slime-pt: $(TOOL_SOURCES:%.c=$(BUILD)/plain/%.o) $(BUILD)/plain/libslime.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/plain/libslime.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/plain/%.o)
$(BUILD)/sanitized/libslime.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/sanitized/%.o)
$(BUILD)/%/libslime.a:
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/plain/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -c $< -o $@

clean:
	rm -rf $(BUILD)

include $(wildcard */*.mk */*/*.mk)
-include $(wildcard $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d $(BUILD)/*/*/*/*/*.d)
