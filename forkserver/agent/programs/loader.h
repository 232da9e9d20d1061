/* loader.h: in the stub, does for a program what the kernel would have done (exec.h). */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Map the program and its interpreter, and tell of them on `stack`, which the kernel has prepared
 * for the stub. Returns the address at which to start, or -errno. */
long loader_load(const struct handover *handover, uint64_t *stack);
