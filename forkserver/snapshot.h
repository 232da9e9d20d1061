/* snapshot.h: finds the snapshot point, and brings a target there.
 *
 * That point lies in the last program image that reads the input. It is the image's first system
 * call that names the input or touches its descriptor, or its first thread creation if that comes
 * earlier, or its first fork if a child has a part in reading. */
#pragma once
#include <limits.h>
#include <signal.h>

#include "forkserver/launch.h"

struct snapshot_point {
    char image[PATH_MAX];
    size_t occurrence; /* how often that program is started before */
    bool at_fork;
    bool piped; /* it reads the input from a pipe, and is to get the file there instead */
};

struct snapshot_search {
    const struct target *target;
    struct bytes sample;
    uint64_t timeout_ns;
    const volatile sig_atomic_t *stop;
};

/* Watch one whole run. Gives -ENODATA if nothing reads the input. */
int snapshot_find(struct snapshot_point *point, const struct snapshot_search *search,
                  struct error *error);

/* Launch the target and stop it there: `*pid` is our only tracee, at the entry of a system call.
 * The caller stops the launch, even on failure. */
int snapshot_reach(struct launch *launch, pid_t *pid, const struct snapshot_point *point,
                   const struct snapshot_search *search, struct error *error);
