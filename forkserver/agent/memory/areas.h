/* areas.h: the mappings of the snapshot. A run may protect them, and may seem to unmap them. */
#pragma once
#include "forkserver/agent/base/agent.h"

void areas_snapshot(void);
void areas_reset(void);

/* Whether the snapshot has memory in `range` that allows all of `protection`. */
bool areas_overlap(struct range range, int protection);
/* Whether `range` is still plain, anonymous memory of the snapshot, with just this protection. */
bool areas_are_plain(struct range range, int protection);

/* Note how to undo a new protection, or have the worker replaced. Returns whether it was noted. */
bool areas_note_protection(struct range range, int protection);
/* Make `range` fault as if it were unmapped. If that cannot be undone, it does nothing but have
 * the worker replaced, and returns false. */
bool areas_hide(struct range range);
/* If `range` has hidden memory, really unmap it all, at the cost of the worker. */
void areas_reveal(struct range range);
