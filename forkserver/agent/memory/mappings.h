/* mappings.h: the calls that change the address space, and their undoing.
 *
 * A fresh page costs far more than a cleared one, so the heap and anonymous mappings that recur
 * stay mapped between runs. Within a run, what the target unmaps faults as it should. */
#pragma once
#include "forkserver/agent/base/agent.h"

void mappings_snapshot(void);
/* Also restores the pages. */
void mappings_reset(void);

/* Make a call with EFFECT_MEMORY. */
long mappings_change(const struct call *call);
