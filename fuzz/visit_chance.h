/* visit_chance.h: the chance values under which a queue entry is fuzzed. Most batches get one that
 * gives the entry its path. The others get new ones, so that every side of a coin is reached. */
#pragma once
#include "fuzz/run/budget.h"
#include "fuzz/run/chances.h"
#include "fuzz/store/corpus.h"

struct visit_chance {
    struct executor *executor; /* borrowed */
    struct rng rng;
    uint64_t own; /* the value of the present visit */
    /* For restarts: before the first visit to an entry with a new edge, and before any other. */
    struct budget first_visits, later_visits;
};

struct visit_chance visit_chance_make(struct executor *executor, uint64_t random_seed);

/* Set the value for a visit to `entry`, whose content is `seed`. It may run that a few times. */
int visit_chance_begin(struct visit_chance *chance, struct entry *entry, struct bytes seed,
                       struct error *error);

/* Set the value for the next batch of mutants, which holds until they have been judged. */
void visit_chance_next_batch(struct visit_chance *chance);
