/* deadlines.h: when a call that a thread makes under ptrace will end by itself. */
#pragma once
#include "forkserver/common/world.h"

/* By clock_ns(), or UINT64_MAX. If the call sets a timer or an alarm, `*timer` becomes the time at
 * which that goes off. */
uint64_t deadlines_find(const struct world_host *memory, const struct call *call, uint64_t *timer);
