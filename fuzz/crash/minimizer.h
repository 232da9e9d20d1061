/* minimizer.h: makes the inputs of known bugs smaller, one run at a time, and then finds out
 * whether they are steady. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/crash/known_bugs.h"

/* Set `known`, which is borrowed, and leave the rest zero. */
struct minimizer {
    struct known_bugs *known;

    ARRAY(struct task) tasks; /* in the order of their turns */
};

/* Take on one of the known bugs, if it needs that and the campaign's command shows it. */
void minimizer_add(struct minimizer *minimizer, const struct bug *bug);
void minimizer_free(struct minimizer *minimizer);

/* Only while there are tasks. Without an `executor` it makes plain runs; hangs and limits need one.
 */
int minimizer_step(struct minimizer *minimizer, struct executor *executor, struct error *error);
/* Save what the present turn has achieved. */
int minimizer_save(struct minimizer *minimizer, struct error *error);
