# The image that is injected into the target: the agent and the tracers' runtime, with no libc.
# It leaves the target's vector registers alone; only counts.c uses them, once a run has ended.
AGENT_SOURCES := $(wildcard forkserver/agent/*.[cS] forkserver/agent/*/*.c */runtime/*.[cS]) props/counts.c
AGENT_FLAGS := -O2 -g -ffreestanding -fno-pic -fno-stack-protector -fcf-protection=none \
	-fno-asynchronous-unwind-tables -fno-strict-aliasing -U_FORTIFY_SOURCE -fdata-sections

$(BUILD)/agent/%.o: %
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(AGENT_FLAGS) $(if $(filter props/%,$<),,-mgeneral-regs-only) \
		-MMD -MP -c $< -o $@

$(BUILD)/agent/agent.ld: forkserver/agent/agent.ld forkserver/common/abi.h
	@mkdir -p $(@D)
	$(CC) -E -P -x c -I. $< -o $@

$(BUILD)/agent/agent.elf: $(BUILD)/agent/agent.ld $(AGENT_SOURCES:%=$(BUILD)/agent/%.o)
	$(LD) -static -z noexecstack -T $^ -o $@

$(BUILD)/agent/agent.bin: $(BUILD)/agent/agent.elf
	objcopy -O binary $< $@

$(call objects,forkserver/inject.c): $(BUILD)/agent/agent.bin
