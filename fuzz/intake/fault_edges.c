#include "fuzz/intake/fault_edges.h"

void fault_edges_free(struct fault_edges *edges)
{
    array_free(&edges->outcomes);
}

static void tell_executor(struct fault_edges *edges, enum outcome outcome, struct hits hits)
{
    if (outcome != OUTCOME_CRASH)
        novelty_accept_timeout(edges->novelty, hits);
    /* For these two, a new count is still news. */
    if (outcome == edges->wanted || outcome == OUTCOME_TIMEOUT)
        return;
    uint8_t *seen = executor_seen(edges->executor, outcome);
    for (size_t i = 0; i < hits.count; i++)
        seen[hits.items[i].id] = UINT8_MAX;
}

bool fault_edges_learn(struct fault_edges *edges, enum outcome outcome, struct hits hits)
{
    while (edges->outcomes.count < program_edge_count(edges->program))
        array_push(&edges->outcomes, 0);
    uint8_t bit = (uint8_t)(1U << outcome);
    bool is_new = false;
    for (size_t i = 0; i < hits.count; i++) {
        uint8_t *outcomes = &edges->outcomes.items[hits.items[i].id];
        is_new |= !(*outcomes & bit);
        *outcomes |= bit;
    }
    if (outcome != OUTCOME_EXIT)
        tell_executor(edges, outcome, hits);
    return is_new;
}
