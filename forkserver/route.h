/* route.h: the way by which inputs reach the target. A route says where the snapshot is taken, and
 * how a plain run gets its input. Its other half (agent/route.h) hands each input to a worker's
 * run, and says when that is over. */
#pragma once
#include <limits.h>

#include "forkserver/common/channel.h"
#include "forkserver/tracees.h"

#define START_SECONDS 10 /* for each program to get to the input, besides the timeout of a run */

/* Where the snapshot is taken: at a system call of one of the programs that the command starts. */
struct snapshot_point {
    const struct route *route;
    char image[PATH_MAX];
    size_t occurrence; /* how often that program is started before */
    bool at_fork;      /* at its first fork, if that comes before its first use of the input */
    bool piped;        /* it reads the input from a pipe, and is to get the file there instead */
};

struct snapshot_search {
    const struct target *target;
    struct bytes sample; /* not empty */
    uint64_t timeout_ns;
    const volatile sig_atomic_t *stop;
};

struct route {
    enum route_kind kind;

    /* Start the target as launch_start_capturing() does, so that it gets `input` by itself. */
    int (*launch)(struct launch *launch, const struct target *target, struct bytes input,
                  int errors, struct error *error);

    /* Watch one whole run. Gives -ENODATA if nothing takes the input. */
    int (*find_point)(struct snapshot_point *point, const struct snapshot_search *search,
                      struct error *error);

    /* Whether the point's program turns to its input with the call that it is about to make. */
    bool (*takes_input)(const struct snapshot_point *point, const struct launch *launch,
                        const struct tracee_stop *stop);
};
