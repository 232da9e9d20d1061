/* readiness.h: which calls wait for what, and whether that has come. */
#pragma once
#include "forkserver/agent/base/thread.h"

enum awaited readiness_awaited(const struct call *call);

/* The signals that do not end the wait of `turn`. */
uint64_t readiness_mask(const struct turn *turn);

/* Whether the call in which `turn` waits would now end without blocking, signals and time aside. */
bool readiness_has_come(const struct turn *turn);

/* Whether a handler with SA_RESTART lets the call begin again. */
bool readiness_restarts(const struct waiting *waiting);
