/* originals.h: a copy of the snapshot's writable memory. It has room only for the pages that are in
 * use, since sanitizers reserve terabytes. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Copy the areas that are `wanted`. Returns false if that fails, or if they hold too much. */
bool originals_keep(bool (*wanted)(const struct area *area));

/* The copy of a page of such an area, or NULL if it was all zero. */
const uint8_t *originals_find(uint64_t page);

/* In a worker that is about to fork: its children are never reset, and need no copies. */
void originals_withhold(void);
