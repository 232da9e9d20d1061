#include "fuzz/crash/hot_loop.h"

#define LOOP_COUNT 1024

uint32_t hot_loop_edge(struct hits hits)
{
    uint32_t most = 0;
    for (size_t i = 0; i < hits.count; i++)
        most = MAX(most, hits.items[i].count);
    for (size_t i = 0; most >= LOOP_COUNT && i < hits.count; i++)
        if (hits.items[i].count >= most - most / 8)
            return hits.items[i].id;
    return EDGE_NONE;
}

uint64_t hot_loop_key(const struct run_result *result, struct hits hits)
{
    uint32_t edge = hot_loop_edge(hits);
    return edge == EDGE_NONE ? result->checksum : (uint64_t)edge + 1;
}

bool hot_loop_takes(struct hits hits, uint32_t edge)
{
    for (size_t i = 0; i < hits.count; i++)
        if (hits.items[i].id == edge)
            return hits.items[i].count >= LOOP_COUNT / 8;
    return false;
}
