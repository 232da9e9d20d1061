/* startup.h: follows a launch under ptrace up to its snapshot point. That is where the point's
 * program turns to its input, or earlier if it starts a thread or, with `at_fork`, a process. */
#pragma once
#include "forkserver/route.h"

struct startup {
    const struct snapshot_point *point;
    const struct launch *launch;
    size_t occurrences; /* of the point's program so far */
    pid_t pid;          /* of that program, once it has started */
};

/* Take note of any stop of the launch. Returns whether it is the snapshot point. */
bool startup_follow(struct startup *startup, const struct tracee_stop *stop);

/* Launch the target and stop it there: `*pid` is our only tracee, at the entry of a system call.
 * The caller stops the launch, even on failure. */
int startup_reach(struct launch *launch, pid_t *pid, const struct snapshot_point *point,
                  const struct snapshot_search *search, struct error *error);
