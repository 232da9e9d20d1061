/* ranking.h: the 17 queues, the top three properties, and the score that decides replacements. */
#pragma once
#include "sched/seed.h"
#include "sched/settings.h"

/* A zeroed ranking is empty. */
struct ranking {
    id_array queues[PROPERTY_COUNT]; /* best first, then by id */
    double best[PROPERTY_COUNT];     /* the value at the head of each */
    uint32_t filled;                 /* a bit for each queue that is not empty */
    uint32_t top;                    /* and for each of the top three */
};

/* The length of a full queue, for a corpus of so many seeds. */
size_t ranking_capacity(const struct sched_settings *settings, size_t seeds);

/* Rank the live seeds from nothing, and set `queues` in each. */
void ranking_build(struct ranking *ranking, seed_table *seeds, size_t capacity);

/* A bit for the three highest counts and all that tie with the third, but for no count of 0. */
uint32_t ranking_top_three(const uint32_t counts[PROPERTY_COUNT]);

/* How near an input's values come to the best, summed over the top properties that a mutant can
 * have. Each term is 1 for the best seed of the last Update. */
double ranking_score(const struct ranking *ranking, const double *values);

/* Whether two inputs with the same trace can have different scores at all. */
bool ranking_can_replace(const struct ranking *ranking);

/* Whether `mutant`, of that depth, scores above the seed that has the same trace. A gain in run
 * time counts only past a margin for noise. */
bool ranking_prefers(const struct ranking *ranking, const struct seed *stored,
                     const struct mutant *mutant, uint32_t depth);

void ranking_free(struct ranking *ranking);
