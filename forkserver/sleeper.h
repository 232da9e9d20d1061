/* sleeper.h: what a thread that is not stopped waits for, as /proc shows it. */
#pragma once
#include <sys/types.h>

#include "util/array.h"

#define SLEEPS_FOR_EVER UINT64_MAX

struct sleeper {
    bool asleep;
    uint64_t switches;     /* rises whenever it has run */
    uint64_t limit_ns;     /* how long its wait lasts at most, or SLEEPS_FOR_EVER */
    bool has_hidden_timer; /* a timer whose time is not known may wake it */

    /* Threads' ids here are those that they see themselves. */
    uint32_t id;
    bool needs_thread;   /* only another thread can wake it */
    uint32_t lock_owner; /* of the lock that it then waits for, if that can be told; else 0 */
};

struct sleeper sleeper_read(pid_t tid);

typedef ARRAY(struct sleeper) sleeper_list;

/* Whether one of them waits for a lock whose owner only another thread can wake. */
bool sleeper_finds_deadlock(const sleeper_list *sleepers);
