/* lingering.h: finds out whether the target goes on waiting after ordinary inputs, as a viewer
 * does. Each function sets `target->lingers` if so, and says it. None clears it. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/store/listing.h"

/* Set all of the fields, which are borrowed. */
struct lingering {
    struct target *target;
    const struct executor_options *options; /* for that target */
    const struct notes *notes;
};

/* It does if at least half of some of `files` end so in `executor`, which was opened with the
 * options. Those that are named as a queue's seeds stand for all. Without any, a short text does.
 */
int lingering_decide(const struct lingering *lingering, struct executor *executor,
                     const input_list *files, struct error *error);

/* The same with an executor of its own, which shows no output. It takes only the timeout, the stop
 * flag and the chance from the options, and fails only with -EINTR. */
int lingering_decide_apart(const struct lingering *lingering, const input_list *files,
                           struct error *error);

/* The files to go by for a command that has only the input at `path`, which may well be a hang: the
 * queue of the campaign that has saved it, or none. The caller frees them. */
input_list lingering_seeds_near(const char *path);
