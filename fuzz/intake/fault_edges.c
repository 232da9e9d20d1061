#include "fuzz/intake/fault_edges.h"

#define SUSPECTED OUTCOME_COUNT /* the bit after those of the outcomes */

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

/* Returns whether some edge lacked `bit`. */
static bool mark(struct fault_edges *edges, unsigned bit, struct hits hits)
{
    while (edges->outcomes.count < program_edge_count(edges->program))
        array_push(&edges->outcomes, 0);
    bool is_new = false;
    for (size_t i = 0; i < hits.count; i++) {
        uint8_t *outcomes = &edges->outcomes.items[hits.items[i].id];
        is_new |= !(*outcomes & 1U << bit);
        *outcomes |= (uint8_t)(1U << bit);
    }
    return is_new;
}

bool fault_edges_suspect(struct fault_edges *edges, struct hits hits)
{
    uint8_t *seen = executor_seen(edges->executor, OUTCOME_CRASH);
    for (size_t i = 0; edges->wanted != OUTCOME_CRASH && i < hits.count; i++)
        seen[hits.items[i].id] |= counts_class(hits.items[i].count);
    return mark(edges, SUSPECTED, hits);
}

bool fault_edges_learn(struct fault_edges *edges, enum outcome outcome, struct hits hits)
{
    bool is_new = mark(edges, outcome, hits);
    if (outcome == OUTCOME_CRASH)
        mark(edges, SUSPECTED, hits);
    if (outcome != OUTCOME_EXIT)
        tell_executor(edges, outcome, hits);
    return is_new;
}
