/* replacement.h: when a mutant takes the place of a stored seed that has the same trace. */
#pragma once
#include "sched/ranking.h"
#include "sched/seeds.h"

/* Borrows what it points to. */
struct replacement {
    const struct sched_settings *settings;
    const struct seeds *seeds;
    const struct ranking *ranking;
    uint64_t next_offer; /* the execution before which none is proposed */
};

/* Whether `mutant`, a child of the seed `parent`, should replace the seed `old`. */
bool replacement_is_better(const struct replacement *replacement, uint32_t old,
                           const struct mutant *mutant, uint32_t parent);

/* The seed that it should replace, if one may be replaced after so many executions; or SEED_NONE.
 */
uint32_t replacement_propose(struct replacement *replacement, const struct mutant *mutant,
                             uint32_t parent, uint64_t executions);
