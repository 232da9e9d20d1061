# What slime-pt carries inside its executable.

# The image that is injected into the target: the agent and the translator's runtime, with no libc.
# It leaves the target's vector registers alone; only counts.c uses them, once a run has ended.
AGENT := $(BUILD)/agent/agent.bin
AGENT_SOURCES := $(call under,forkserver/agent forkserver/common soft/runtime,*.[cS]) props/counts.c
AGENT_FLAGS := -O2 -g -ffreestanding -fno-pic -fno-stack-protector -fcf-protection=none \
	-fno-asynchronous-unwind-tables -fno-strict-aliasing -U_FORTIFY_SOURCE \
	-ffunction-sections -fdata-sections
AGENT_REGISTERS := -mgeneral-regs-only
$(BUILD)/agent/props/counts.c.o: AGENT_REGISTERS :=

$(BUILD)/agent/%.o: %
	$(call step,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(AGENT_FLAGS) $(AGENT_REGISTERS) -MMD -MP \
		-c $< -o $@

$(BUILD)/agent/agent.ld: $(call under,forkserver/agent,*.ld) forkserver/common/abi.h
	$(call step,CPP) $(CC) -E -P -x c -I. $< -o $@

$(BUILD)/agent/agent.elf: $(BUILD)/agent/agent.ld $(AGENT_SOURCES:%=$(BUILD)/agent/%.o)
	$(call step,LINK) $(LD) -static -z noexecstack --gc-sections -T $^ -o $@

$(AGENT): $(BUILD)/agent/agent.elf
	$(call step,COPY) objcopy -O binary $< $@

# The program that confines the target.
SANDBOX := $(BUILD)/forkserver/sandbox/slime-sandbox

$(BUILD)/plain/libcommon.a: $(call plain,$(call under,util forkserver/common,*.c))

$(SANDBOX): $(call plain,$(call under,forkserver/sandbox,*.c)) $(BUILD)/plain/libcommon.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -s $^ -o $@

# The checking allocators, and that of the fast checks. They name no C library and no symbol
# version, so they load with any glibc and with musl.
GUARD_LIBRARIES := $(patsubst %,$(BUILD)/forkserver/heap/%.so,checking tight front)
HEAP_LIBRARIES := $(GUARD_LIBRARIES) $(BUILD)/forkserver/heap/shadow.so
$(BUILD)/forkserver/heap/tight.so: HEAP_FLAGS := -DLEAST_ALIGNMENT=1
$(BUILD)/forkserver/heap/front.so: HEAP_FLAGS := -DGUARD_IN_FRONT=true
$(GUARD_LIBRARIES): $(wildcard forkserver/heap/*.c)
$(BUILD)/forkserver/heap/shadow.so: $(wildcard forkserver/heap/fast/*.[ch]) forkserver/heap/entries.c

$(HEAP_LIBRARIES): $(wildcard forkserver/heap/*.h)
	$(call step,CC) $(CC) $(LANGUAGE) $(WARNINGS) -O2 -fPIC -fno-builtin -fno-stack-protector \
		-fno-plt -U_FORTIFY_SOURCE $(HEAP_FLAGS) -shared -nostdlib -Wl,-z,now -s \
		$(filter %.c,$^) -o $@

# The code that calls a harness's function, and the program in which a bare library runs.
CALLER := $(BUILD)/forkserver/caller/caller.bin
HOST := $(BUILD)/forkserver/caller/slime-host

$(BUILD)/agent/forkserver/caller/caller.c.o: AGENT_FLAGS += -fno-omit-frame-pointer \
	-fasynchronous-unwind-tables

$(BUILD)/agent/caller.ld: forkserver/caller/caller.ld forkserver/caller/table.h
	$(call step,CPP) $(CC) -E -P -x c -I. $< -o $@

$(BUILD)/agent/caller.elf: $(BUILD)/agent/caller.ld $(BUILD)/agent/forkserver/caller/caller.c.o
	$(call step,LINK) $(LD) -static -z noexecstack -T $^ -o $@

$(CALLER): $(BUILD)/agent/caller.elf
	$(call step,COPY) objcopy -O binary $< $@

$(HOST): $(call plain,forkserver/caller/host.c)
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -s -rdynamic $^ -o $@

# The compiler's lists of dependencies leave out what the assembler includes.
EMBEDDED := $(AGENT) $(SANDBOX) $(HEAP_LIBRARIES) $(CALLER) $(HOST) \
	$(call under,tools,*.css)
EMBEDDING := $(shell grep -l '^EMBED' $(LIBRARY_SOURCES) $(TOOL_SOURCES))
$(call plain,$(EMBEDDING)) $(EMBEDDING:%.c=$(BUILD)/sanitized/%.o): $(EMBEDDED)
