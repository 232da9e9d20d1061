/* tries.h: chooses which of a seed's comparisons to try. Most recur in every seed, so it counts how
 * often each has been tried in vain. */
#pragma once
#include "fuzz/solve/log.h"
#include "fuzz/solve/work.h"

/* The most tasks for one seed. A comparison can give two, one for each way round. */
#define TASK_LIMIT 1024

/* Starts zeroed. */
struct tries {
    struct table by_value; /* for a task's key, how often it was chosen */
    struct table by_site;  /* for its site key, how many different values were */
};

enum effort {
    EFFORT_NEW_ONLY, /* what was never tried, at sites that have shown few values */
    EFFORT_USUAL,    /* the more often something was tried, the less likely it is chosen */
    EFFORT_REPEAT,   /* the same, but the chances fall more slowly */
    EFFORT_ALL,
};

/* Add tasks for comparisons that `log` shows unmet, and count them as tried. They borrow `log`. */
void tries_choose(struct tries *tries, const comparison_array *log, enum effort effort,
                  struct rng *rng, task_array *tasks);

/* The task was chosen, but there was no time to try it. */
void tries_undo(struct tries *tries, const struct task *task);

/* The task led to something new, so it and its site are more likely to be chosen again. */
void tries_reward(struct tries *tries, const struct task *task);

void tries_free(struct tries *tries);
