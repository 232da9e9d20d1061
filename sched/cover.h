/* cover.h: the favoured seeds: AFL's greedy cover of all edges by the least time times size. */
#pragma once
#include "sched/seed.h"

struct claim {
    uint32_t seed;
    float cost; /* 0 if no seed has the edge */
};

/* A zeroed cover is empty. */
struct cover {
    ARRAY(struct claim) claims; /* by edge id */
    id_array favoured;          /* may also hold seeds that have since been replaced */
    bool stale;                 /* claims have changed hands since the last rebuild */
};

/* Give a seed the edges for which it is the cheapest, and all those of `predecessor`, which may
 * be SEED_NONE. Returns whether it is the first to have one of them: any cover then needs it. */
bool cover_claim(struct cover *cover, uint32_t id, const struct seed *seed, struct edge_list edges,
                 uint32_t predecessor);

/* Add one seed to the favoured ones. */
void cover_favour(struct cover *cover, struct seed *seeds, uint32_t id);

/* Choose the favoured seeds anew. Returns the number of steps that took, each of a few ns. */
size_t cover_rebuild(struct cover *cover, struct seed *seeds);

void cover_free(struct cover *cover);
