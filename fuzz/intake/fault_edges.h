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

    ARRAY(uint8_t) outcomes; /* by edge id: a bit for each outcome learned there, and one more */
};

void fault_edges_free(struct fault_edges *edges);

/* Note the edges of a crash that may yet prove a false alarm, without learning them. Returns
 * whether one is new among crashes and such runs. */
bool fault_edges_suspect(struct fault_edges *edges, struct hits hits);

/* Learn a run's edges, and return whether one is new for its outcome. OUTCOME_EXIT stands for a
 * crash that did not happen again: its edges stay news for runs that do crash. */
bool fault_edges_learn(struct fault_edges *edges, enum outcome outcome, struct hits hits);
