/* wait.h: the calls that are given a time, in a made-up world (world.h). A wait that nothing else
 * could end need not last, and a time on the world's clock has to be put on the real one.
 * Freestanding. */
#pragma once
#include <time.h>

#include "forkserver/common/world.h"

/* A timer that has run out so often in one run is taken to be periodic. */
#define PERIODIC_EXPIRIES 32

struct wait {
    uint64_t ns;      /* from now on */
    uint64_t since;   /* the world's elapsed time now */
    bool only_sleeps; /* it waits for nothing but the time */
    bool sets_timer;  /* it does not wait itself */

    /* Private. */
    uint8_t place, form;
    int clock; /* if the time is a point on one; else -1 */
    struct itimerspec timer;
};

/* Whether `call` is given a time, or is one with which programs wait for something to happen. */
bool wait_may_block(const struct call *call);

/* Whether `call` is given a time other than "now" or "never". */
bool wait_find(struct wait *wait, struct world *world, const struct world_host *host,
               const struct call *call);

/* As wait_find(), for a call that is made on the real clock. `*ns` gets the time from now on. */
bool wait_real_limit(const struct world_host *host, const struct call *call, uint64_t *ns);

/* Whether its time is "never", or it takes none. */
bool wait_is_endless(const struct call *call);

/* The call to make for real: with `skip`, one that does not wait. `scratch` is an address in the
 * host with room for WAIT_SCRATCH_SIZE bytes. */
struct call wait_real_call(const struct wait *wait, const struct world_host *host,
                           const struct call *call, bool skip, long scratch);
#define WAIT_SCRATCH_SIZE sizeof(struct itimerspec)

/* The call ends before its time. Tell the program how much time was left. */
void wait_cut_short(const struct wait *wait, const struct world_host *host, const struct call *call,
                    uint64_t left_ns);

/* If `result` says that the time has run out, move the clock and return true. */
bool wait_finish(const struct wait *wait, struct world *world, const struct world_host *host,
                 const struct call *call, long result);
