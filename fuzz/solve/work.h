/* work.h: the solver's work on one seed: the comparisons that it has chosen, and how they fared. */
#pragma once
#include "fuzz/solve/trial.h"

/* A goal that was chosen for this seed. Runs are numbered by trial_offer. */
struct task {
    struct goal goal;
    uint64_t key, site_key;    /* under which tries are counted */
    bool counted;              /* whether this one was */
    bool fresh;                /* it gets the less likely patches too */
    size_t first_run, end_run; /* those that direct_try made for it */

    /* The likeliest way to meet it, if there is one. */
    bool located;
    struct field field;
    struct patch patch;
    size_t run;
};

typedef ARRAY(struct task) task_array;

struct seed_work {
    struct trial *trial;
    struct rng *rng;
    struct sample sample;
    size_t seed_run;    /* of the seed as it is */
    struct table tried; /* hashes of patches, to their runs */
    task_array tasks;   /* in the order in which the target compares */
};
