/* reserved.h: memory that a run maps into space which the snapshot has only reserved, as the
 * allocators of sanitizers and of threads do. It stays mapped for the next run, which most likely
 * asks for the same. */
#pragma once
#include "forkserver/agent/base/agent.h"

#define RESERVED_LIMIT 256

/* Give the run zeroed, writable memory at `range`, which is such space. Returns whether it did.
 * `is_guarded` is as in retained.h. */
bool reserved_map(struct range range, bool is_guarded);

/* Whether `range` lies within such memory of this run. */
bool reserved_holds(struct range range);

/* The run is about to do something else to `range`. If that holds such memory, it costs the
 * worker. */
void reserved_disturb(struct range range);

/* List what is mapped in `ranges`. Sets `changed` if the list is not the last one. Returns their
 * number. */
size_t reserved_reset(struct range ranges[RESERVED_LIMIT], bool *changed);
/* Once they are zeroed: close the guarded ones. */
void reserved_guard(void);
