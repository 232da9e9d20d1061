/* mappings.h: the calls that change the address space, and their undoing.
 *
 * A fresh page costs far more than a cleared one, so the heap and anonymous mappings that recur
 * stay mapped between runs. Within a run, what the target unmaps faults as it should. */
#pragma once
#include "forkserver/agent/agent.h"

void mappings_snapshot(void);
/* Also restores the pages. */
void mappings_reset(void);

/* The run is no longer virtual (descriptors.h). */
void mappings_realize(void);

long mappings_brk(uint64_t wanted);
long mappings_mmap(const struct call *call);
long mappings_munmap(const struct call *call);
long mappings_mprotect(const struct call *call);
long mappings_mremap(const struct call *call);
long mappings_madvise(const struct call *call);
