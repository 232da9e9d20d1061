/* routines.h: works out from its arguments what memcpy(), strlen() or a relative will touch. */
#pragma once
#include "soft/runtime/log.h"

/* The thread is at `entry`, and about to run ROUTINES[`index`]. Where that would fault, so does
 * this. */
void routines_check(size_t index, uint64_t entry, const struct registers *registers);
