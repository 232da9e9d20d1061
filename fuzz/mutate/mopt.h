/* mopt.h: MOpt, a particle swarm that learns how often to use each mutation operator. */
#pragma once
#include "util/rng.h"

#define MOPT_OPERATORS 32
#define MOPT_SWARMS    5
#define MOPT_SLOTS     1024

/* What made one mutant: enough to credit it with a find. */
struct mutation {
    uint32_t operators; /* a bit for each one used */
    uint8_t swarm;
    uint8_t depth; /* how many were stacked */
};

struct mopt_swarm {
    double position[MOPT_OPERATORS]; /* a probability for each operator */
    double velocity[MOPT_OPERATORS];
    double best_position[MOPT_OPERATORS]; /* where the operator had its best finds per use */
    double best_yield[MOPT_OPERATORS];
    uint64_t uses[MOPT_OPERATORS], finds[MOPT_OPERATORS]; /* in this round */
    uint64_t pilot_finds;
};

/* Plain data. What has been learned comes before `phase`. */
struct mopt {
    struct mopt_swarm swarms[MOPT_SWARMS];
    uint64_t finds[MOPT_OPERATORS]; /* in all rounds */
    uint64_t rounds;
    uint32_t phase; /* a swarm's pilot, or MOPT_SWARMS for the core */
    uint32_t swarm; /* in use */
    uint32_t left;  /* mutants until the phase ends */
    struct rng rng;
    uint8_t slots[MOPT_SLOTS]; /* operators, each as often as the swarm in use wants it */
};

void mopt_init(struct mopt *mopt, uint64_t random_seed);

/* Start a mutant. */
struct mutation mopt_begin(struct mopt *mopt);

/* Choose an operator, given some random bits. */
static inline unsigned mopt_pick(const struct mopt *mopt, uint64_t random)
{
    return mopt->slots[random % MOPT_SLOTS];
}

/* That operator was applied to the mutant. */
static inline void mopt_use(struct mopt *mopt, struct mutation *mutation, unsigned chosen)
{
    mutation->operators |= 1U << chosen;
    mopt->swarms[mutation->swarm].uses[chosen]++;
}

/* That mutant was a find. */
void mopt_credit(struct mopt *mopt, struct mutation mutation);

/* What has been learned, as a view of `mopt`. */
struct bytes mopt_export(const struct mopt *mopt);
/* Returns false, and changes nothing, if `learning` is damaged or foreign. */
bool mopt_restore(struct mopt *mopt, struct bytes learning);
