/* stillness.h: notices when all threads of a launch under ptrace can only wait. That is when none
 * would wake within a run's timeout, or when timers have woken them again and again and they have
 * always gone back to sleep. Threads that wait for each other's locks are stuck, and not still. */
#pragma once
#include "forkserver/tracees.h"

/* Set the first two, and leave the rest zero. */
struct stillness {
    uint64_t timeout_ns;
    bool hasty; /* gives timers little time, where to miss what follows them does no harm */

    bool is_final; /* after -EAGAIN: not even a timer is going to wake one */

    /* Private. */
    uint64_t next_look_ns;
    unsigned busy_looks;         /* in a row */
    uint64_t since_ns, woken_ns; /* when they came to rest or 0, and when one last ran */
    uint64_t switches;
    unsigned wakings;
};

/* As tracees_next(), but gives -EAGAIN once they can only wait, or wait at the deadline. */
int stillness_next(struct stillness *stillness, struct tracees *tracees, struct tracee_stop *stop);
