/* scratch.h: the store as a real directory, for targets that have no namespaces. */
#pragma once
#include "forkserver/sandbox/plan.h"

#define SCRATCH_PREFIX "slime-pt-run-"

/* Create it, and set the plan's store and home. Any stand-ins get a second directory beside it. */
int scratch_create(struct plan *plan, struct error *error);
/* Remove both, whatever the depth and modes of what the target made there. */
void scratch_remove(const struct plan *plan);
