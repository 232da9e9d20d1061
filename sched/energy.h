/* energy.h: AFL's rules for whether a seed is fuzzed, and how much. */
#pragma once
#include "util/base.h"

#define ENERGY_LIMIT 3200

struct energy_factors {
    double time_ratio, edge_ratio; /* the seed's to the corpus's mean */
    uint32_t depth, max_depth;
};

/* The seed's score: 100 for an average one, at most ENERGY_LIMIT. `*late` starts as the number
 * of cycles that the seed missed, and each call uses up some of that bonus. */
double energy_score(struct energy_factors factors, uint32_t *late);

/* The mutants that a score buys, with so many rounds of splicing. */
uint64_t energy_mutants(double score, unsigned splice_rounds);

struct skip_factors {
    bool favoured, fuzzed;
    bool favoured_pending; /* some favoured seed has never been fuzzed */
    uint64_t seeds, cycles;
};

/* The probability of passing over a seed. */
double energy_skip_chance(struct skip_factors factors);
