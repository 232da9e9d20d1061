/* promises.h: address space that a run reserves, with PROT_NONE, to open a part of it later. Each
 * thread does so for its stack and its heap. Unmapped space faults just the same, so the kernel is
 * not told, and the parts can be retained like any plain memory. */
#pragma once
#include "forkserver/agent/base/agent.h"

void promises_snapshot(void);
void promises_reset(void);

/* `range`, where nothing is mapped, is the run's. Returns false if it has to be reserved for real.
 */
bool promises_add(struct range range);

/* How much of `range`, from its start on, is such space. */
size_t promises_lead(struct range range);
/* `range`, all of which is, no longer is. */
void promises_remove(struct range range);
/* Take one whole piece that overlaps `range` off the list, and give it. False if there is none. */
bool promises_release(struct range range, struct range *released);
