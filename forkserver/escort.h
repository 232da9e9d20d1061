/* escort.h: what stands between a launch and the kernel for as long as it is under ptrace, whoever
 * follows it (tracees.h). A route gives one to a launch that cannot get its input by itself. */
#pragma once
#include <sys/types.h>

#include "util/base.h"

struct escort_rest {
    bool is_over;       /* the run is */
    uint64_t nap_ns;    /* after which to be asked again, at the latest */
    uint64_t waited_ns; /* that it has just chosen to let pass; no timeout counts them */
};

struct escort {
    void (*adopts)(struct escort *escort, pid_t parent, pid_t child);
    /* A thread is about to go on from any stop, and its follower is done with that. */
    void (*resumes)(struct escort *escort, pid_t thread);
    void (*forgets)(struct escort *escort, pid_t thread);
    /* No thread has a stop to report. */
    struct escort_rest (*rests)(struct escort *escort);
    void (*destroy)(struct escort *escort);
};
