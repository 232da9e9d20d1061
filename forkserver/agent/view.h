/* view.h: stands in for a read-only mapping of the input while a run is virtual.
 *
 * The view is memory that stays mapped, and is only opened and closed. The agent fills it through
 * a second mapping. What the target gets ends at a page that always faults. */
#pragma once
#include "forkserver/agent/pages.h"

/* The address for this mmap call, or 0 if it needs a real mapping. */
long view_map(const struct call *call);
/* Returns whether `range` was that mapping. */
bool view_unmap(struct range range);
void view_reset(void);

/* Put the real file in the place of the view, if that is in use and overlaps `range`. Returns the
 * memory that the reset then has to unmap, which is otherwise empty. */
struct range view_realize(struct range range);
