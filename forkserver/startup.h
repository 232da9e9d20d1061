/* startup.h: follows a launch under ptrace to its snapshot point. That is where the point's program
 * turns to its input, or earlier as the point says. From its start on, that program lives in the
 * world of a chance value. */
#pragma once
#include "forkserver/held_threads.h"
#include "forkserver/route.h"
#include "forkserver/traced_world.h"

/* Set the first two, and leave the rest zero. */
struct startup {
    const struct snapshot_point *point;
    uint64_t chance;

    pid_t pid;            /* of the point's program, once it has started */
    bool reached;         /* it has come to the point */
    enum company company; /* from then on */
    struct traced_world traced;
    size_t occurrences; /* of that program so far */
    size_t ancestors;   /* that it has in the launch */
    size_t forks;       /* that it has made */
};

/* Launch the target and stop it at the point. The threads of `pid`, which are added to `threads`,
 * are then our only tracees. The caller stops the launch, even on failure. */
int startup_reach(struct startup *startup, held_threads *threads, struct launch *launch,
                  const struct snapshot_search *search, struct error *error);

/* For a run that goes on past the point, in the world that a worker's run would have: take note of
 * any stop of `tracees`, which must report fates. Returns whether the stop was caused by that, and
 * is no concern of the caller's. Call startup_end() afterwards. */
bool startup_follow(struct startup *startup, struct tracees *tracees,
                    const struct tracee_stop *stop);
void startup_end(struct startup *startup);
