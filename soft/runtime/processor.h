/* processor.h: answers cpuid. In a virtual machine that instruction traps, and the C library of
 * each new program asks hundreds of times. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Does to the registers what the instruction would on this CPU. */
void processor_identify(struct registers *registers);
