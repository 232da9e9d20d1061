/* live.h: which regions outside the snapshot's fixed code this process may enter now.
 *
 * The fuzzer tells a region from the process's mappings, which are slow to read. So the answers
 * are remembered, and applied when any later process has the same code in the same place.
 * Callers hold the link's lock. */
#pragma once
#include "forkserver/agent/base/agent.h"

void live_begin_run(void);

/* The memory in `range` is about to change. */
void live_forget(struct range range);
/* `range` now holds executable code. `content` tells files and offsets apart; 0 if it is unknown.
 */
void live_note_mapping(struct range range, uint64_t content);

/* The fuzzer has said that `range` is `region`. */
void live_learn(struct range range, uint32_t region);
/* The live region at `address`, or 0. */
uint32_t live_region_at(uint64_t address);
