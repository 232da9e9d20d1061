/* puzzle.h: the solver's work on one seed. */
#pragma once
#include "fuzz/solve/trial.h"

/* A goal that was chosen for this seed. */
struct task {
    struct goal goal;
    uint64_t key, site_key; /* under which tries are counted */
    bool fresh;             /* it has hardly been tried on any seed */
    size_t first_ticket, end_ticket;

    /* The likeliest way to meet it, if there is one. */
    bool located;
    struct field field;
    struct patch patch;
    size_t ticket;
};

struct puzzle {
    struct trial *trial;
    struct rng *rng;
    bool repeat; /* the seed has been worked on before */
    struct sample sample;
    size_t original;          /* the seed's own ticket */
    struct table tried;       /* hashes of patches, to their tickets */
    ARRAY(struct task) tasks; /* in the order of the run */
};

/* puzzle_direct.c */

/* Offer inputs that meet the task's goal by one change. `*hint` is where to look first, and
 * becomes the end of the field that was found. */
void puzzle_try(struct puzzle *puzzle, struct task *task, size_t *hint);

/* Make the patch that most likely meets a goal through this field. */
bool puzzle_best_patch(const struct goal *goal, const struct field *field, size_t input_size,
                       struct patch *patch);

/* puzzle_chains.c: these come after puzzle_try for every task. */

/* Offer runs of patches that changed nothing one by one: comparisons joined without a branch. */
void puzzle_combine(struct puzzle *puzzle);

/* Go on from comparisons that were met to the next in their loop, where edges show no progress. */
void puzzle_follow(struct puzzle *puzzle);

/* puzzle_seals.c: this too. */

/* Learn which comparisons check checksums. */
void puzzle_find_seals(struct puzzle *puzzle);
