/* shared.h: puts back the snapshot's writable shared mappings, which a new worker does not get
 * fresh. Servers keep large caches there, of which a run touches little. */
#pragma once
#include "forkserver/agent/base/agent.h"

bool shared_is_kept(const struct area *area);

/* Once originals.h has their copies. */
void shared_snapshot(void);

/* In a worker that has had no children. Say `changed` if it has had page faults since. */
void shared_reset(bool changed);

/* In the snapshot process, after any other run. */
void shared_restore(void);
