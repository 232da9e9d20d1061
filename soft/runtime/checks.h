/* checks.h: the memory checks' ways into the runtime. */
#pragma once
#include "soft/runtime/log.h"

/* Give the process a shadow, unless it has one. Returns 0 or -errno. */
long checks_start(void);

void checks_enter(const struct check_gate *gate, struct registers *registers);

/* The thread with `registers` has made `call`. */
void checks_follow_call(const struct call *call, long result, const struct registers *registers);
