/* readiness.h: which calls wait for what, and whether that has come. */
#pragma once
#include <poll.h>

#include "forkserver/agent/base/thread.h"

enum awaited readiness_awaited(const struct call *call);

/* The signals that do not end the wait of `turn`. */
uint64_t readiness_mask(const struct turn *turn);

/* Whether the call in which `turn` waits would now end without blocking, signals and time aside. */
bool readiness_has_come(const struct turn *turn);

/* One look at all threads, for which the kernel is asked once about the inputs that they await. It
 * begins with a count of 0. */
struct readiness_round {
    size_t count;
    bool has_failed;
    struct pollfd inputs[32];
};
bool readiness_has_come_in(struct readiness_round *round, const struct turn *turn);

/* Whether a handler with SA_RESTART lets the call begin again. */
bool readiness_restarts(const struct waiting *waiting);
