/* retained.h: anonymous mappings that outlive a run, since a fresh page costs far more than a
 * cleared one. */
#pragma once
#include "forkserver/agent/base/agent.h"

#define RETAINED_LIMIT      48
#define RETAINED_SIZE_LIMIT (64 * MIB)
#define RETAINED_IDLE_LIMIT 16 /* runs that leave memory unused before it is given back */

/* Memory that was opened in reserved space `is_guarded`: a program may count on a fault there until
 * it opens it again. */

/* If `range` is a free one, give it to the run and return true. */
bool retained_take(struct range range, bool is_guarded);
/* Retain a mapping that the run has just made. Returns whether there was room. */
bool retained_add(struct range range, bool is_guarded);
/* Whether `range` lies within one that the run has. */
bool retained_holds(struct range range);
/* If `range` is one that the run has, make it fault as if it were unmapped, and return true. */
bool retained_hide(struct range range);

/* Really unmap those in `range` that the target does not know of. */
void retained_reveal(struct range range);
/* The same for only those that would not fault. */
void retained_reveal_unguarded(struct range range);
/* Stop retaining one of the run's that overlaps `range`, and give it. False if there is none. */
bool retained_release(struct range range, struct range *released);

/* Make all free again, and list them in `ranges`. Sets `changed` if the list is not the last one.
 * Returns their number. */
size_t retained_reset(struct range ranges[RETAINED_LIMIT], bool *changed);
/* Once they are zeroed: close the guarded ones. */
void retained_guard(void);
