/* fault_edges.h: the edges that crashes, hangs and limits have taken so far. Faults differ by their
 * edges, whatever the counts. */
#pragma once
#include "fuzz/run/novelty.h"

/* Set the fields above the gap, which are borrowed, and leave the rest zero. */
struct fault_edges {
    struct executor *executor;
    const struct program *program;
    struct novelty *novelty;
    enum outcome wanted; /* of the inputs in the queue */

    ARRAY(uint8_t) outcomes; /* by edge id: a bit for each outcome that was learned there */
};

void fault_edges_free(struct fault_edges *edges);

/* Learn a run's edges, and return whether one is new for its outcome. OUTCOME_EXIT stands for a
 * crash that did not happen again: its edges stay news for runs that do crash. */
bool fault_edges_learn(struct fault_edges *edges, enum outcome outcome, struct hits hits);
