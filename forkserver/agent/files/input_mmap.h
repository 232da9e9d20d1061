/* input_mmap.h: stands in for a read-only mapping of the input while a run is virtual.
 *
 * The stand-in is memory that stays mapped at one place, and is only opened and closed. The agent
 * fills it through a second mapping. What the target gets ends at a page that always faults. */
#pragma once
#include "forkserver/agent/files/descriptor.h"

void input_mmap_snapshot(void);
/* Call this once the run's own mappings are gone. */
void input_mmap_reset(void);

/* The address for an mmap call on `descriptor`, or 0 if it needs a real mapping. */
long input_mmap_map(const struct call *call, const struct descriptor *descriptor);
/* Returns whether `range` was that mapping. */
bool input_mmap_unmap(struct range range);

/* Whether all of `range` is in it. */
bool input_mmap_holds(struct range range);

/* Put the real file in the place of the stand-in, if that is in use. */
void input_mmap_make_real(void);
/* The run is about to change `range`. If the stand-in's place is there, the run may have it. */
void input_mmap_give_way(struct range range);
