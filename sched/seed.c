#include "sched/seed.h"

#include <string.h>

#include "util/alloc.h"

static void pack_edges(struct seed *seed, struct edge_list edges)
{
    size_t words = 0;
    for (size_t i = 0; i < edges.count; i++)
        words += !i || edges.ids[i] / 64 != edges.ids[i - 1] / 64;
    seed->words = alloc_zeroed(words, sizeof *seed->words);
    for (size_t i = 0; i < edges.count; i++) {
        if (!i || edges.ids[i] / 64 != edges.ids[i - 1] / 64)
            seed->words[seed->word_count++].index = edges.ids[i] / 64;
        seed->words[seed->word_count - 1].bits |= (uint64_t)1 << edges.ids[i] % 64;
    }
}

void seed_init(struct seed *seed, const struct seed_facts *facts, uint32_t depth)
{
    seed->live = true;
    seed->checksum = facts->checksum;
    seed->history.depth = depth;
    memcpy(seed->values, facts->values, sizeof seed->values);
    seed->values[PROPERTY_BIT_NUM] = (double)facts->edges.count;
    seed_set_cost(seed->values, facts->size, facts->ns);
    seed_apply_history(seed);
    pack_edges(seed, facts->edges);
}

void seed_clear(struct seed *seed)
{
    free(seed->words);
    *seed = (struct seed){0};
}

void seed_set_cost(double *values, size_t size, uint64_t ns)
{
    values[PROPERTY_FAST] = values[PROPERTY_SLOW] = (double)MAX(ns, 1);
    values[PROPERTY_LONG] = values[PROPERTY_SHORT] = (double)size;
}

void seed_apply_history(struct seed *seed)
{
    const struct seed_history *history = &seed->history;
    seed->values[PROPERTY_DEPTH] = history->depth;
    seed->values[PROPERTY_EDGE_CHANGE_EFF] =
        (double)history->changed / (double)MAX(history->mutants, 1);
    seed->values[PROPERTY_INTERESTING] = history->interesting;
    seed->values[PROPERTY_RARE_FILE] = (double)history->executions;
}

struct edge_list seed_edges(const struct seed *seed, id_array *storage)
{
    array_reserve(storage, (size_t)seed->values[PROPERTY_BIT_NUM]);
    storage->count = 0;
    for (uint32_t i = 0; i < seed->word_count; i++)
        for (uint64_t bits = seed->words[i].bits; bits; bits &= bits - 1)
            storage->items[storage->count++] = seed->words[i].index * 64 + __builtin_ctzll(bits);
    return (struct edge_list){storage->items, storage->count};
}
