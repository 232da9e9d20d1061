/* route.h: the agent's half of the way by which inputs reach the target (forkserver/route.h). */
#pragma once
#include "forkserver/agent/base/agent.h"

enum idle_step {
    IDLE_FED,   /* the target has been given something */
    IDLE_ENDS,  /* the run is over, as if it had exited with 0 */
    IDLE_WAITS, /* let time pass, up to the next deadline */
};

struct route {
    /* In the snapshot process, before its descriptors are noted. Returns 0 or -errno. */
    long (*snapshot)(void);

    /* Hand `input` to the run, which will start with `registers`. */
    void (*begin_run)(struct bytes input, struct registers *registers);

    /* Whether the run is over at this call, and with which status. Any run is over when its
     * process dies. */
    bool (*ends_run)(const struct call *call, int *status);

    /* In the worker of a program that lingers: every thread of every process waits, for at most
     * `wait_ns` or with UINT64_MAX for ever. If this is NULL, the run ends once only periodic
     * timers are left. */
    enum idle_step (*idle)(uint64_t wait_ns);

    /* NULL, or takes each call in place of `usual`, which it may use. */
    long (*answer)(struct call *call, struct registers *registers,
                   long (*usual)(struct call *call, struct registers *registers));

    /* NULL, or whether the next run can start from what the last one has left. */
    bool (*skips_reset)(void);
};

/* The one that the orders name. */
const struct route *route_in_use(void);
