#include "sched/seeds.h"

#include <math.h>

#define REBUILD_NS_PER_STEP 200 /* between rebuilds, so that they take about 1% of the time */

/* Add a seed to the totals, or with a sign of -1 take it out. */
static void tally(struct seeds *seeds, const struct seed *seed, int sign)
{
    seeds->total_ns += sign * seed->values[PROPERTY_FAST];
    seeds->favoured_log_ns += sign * seed->favoured * log(seed->values[PROPERTY_FAST]);
    seeds->total_edges += sign * seed->values[PROPERTY_BIT_NUM];
    seeds->status->seeds += sign;
    seeds->status->pending += sign * !seed->history.visits;
}

double seeds_typical_ns(const struct seeds *seeds)
{
    /* None is favoured only if none has an edge. */
    return seeds->status->favoured ? exp(seeds->favoured_log_ns / seeds->status->favoured)
                                   : seeds->total_ns / seeds->status->seeds;
}

static void count_favoured(struct seeds *seeds, uint32_t id)
{
    seeds->status->favoured++;
    seeds->favoured_log_ns += log(seeds->table.items[id].values[PROPERTY_FAST]);
    if (!seeds->table.items[id].history.visits) {
        seeds->status->pending_favoured++;
        array_push(&seeds->waiting, id);
    }
}

void seeds_recount_favoured(struct seeds *seeds)
{
    seeds->status->favoured = seeds->status->pending_favoured = 0;
    seeds->favoured_log_ns = 0;
    seeds->waiting.count = 0;
    array_each (id, &seeds->cover.favoured)
        if (seeds->table.items[*id].live)
            count_favoured(seeds, *id);
}

void seeds_refresh_favoured(struct seeds *seeds, uint64_t now)
{
    if (!seeds->cover.stale || now < seeds->next_rebuild)
        return;
    size_t steps = cover_rebuild(&seeds->cover, seeds->table.items);
    seeds->next_rebuild = now + steps * REBUILD_NS_PER_STEP;
    seeds_recount_favoured(seeds);
}

uint32_t seeds_child_depth(const struct seeds *seeds, uint32_t parent)
{
    return parent < seeds->table.count ? seeds->table.items[parent].history.depth + 1 : 1;
}

static struct seed *insert(struct seeds *seeds, const struct seed_facts *facts,
                           uint32_t predecessor, bool favoured)
{
    while (seeds->table.count <= facts->id)
        array_push(&seeds->table, (struct seed){0});
    struct seed *seed = &seeds->table.items[facts->id];
    seed_init(seed, facts, seeds_child_depth(seeds, facts->parent));
    seed->history.late = (uint32_t)MIN(seeds->status->cycles, UINT32_MAX);
    seeds->status->max_depth = MAX(seeds->status->max_depth, seed->history.depth);
    tally(seeds, seed, 1);
    *table_slot(&seeds->paths, facts->checksum) = facts->id;
    if (cover_claim(&seeds->cover, facts->id, seed, facts->edges, predecessor) || favoured) {
        cover_favour(&seeds->cover, seeds->table.items, facts->id);
        count_favoured(seeds, facts->id);
    }
    return seed;
}

void seeds_add(struct seeds *seeds, const struct seed_facts *facts)
{
    insert(seeds, facts, SEED_NONE, false);
}

struct seed *seeds_replace(struct seeds *seeds, uint32_t old, const struct seed_facts *facts)
{
    struct seed *stored = &seeds->table.items[old];
    bool favoured = stored->favoured;
    tally(seeds, stored, -1);
    seeds->status->favoured -= favoured;
    seed_clear(stored);
    return insert(seeds, facts, old, favoured);
}

void seeds_revise(struct seeds *seeds, uint32_t id, size_t size, uint64_t ns)
{
    struct seed *seed = &seeds->table.items[id];
    tally(seeds, seed, -1);
    seed_set_cost(seed->values, size, ns);
    tally(seeds, seed, 1);
    cover_claim(&seeds->cover, id, seed, seed_edges(seed, &seeds->scratch), id);
}

uint32_t seeds_take_waiting(struct seeds *seeds, struct rng *rng)
{
    id_array *waiting = &seeds->waiting;
    uint32_t *drawn = &waiting->items[rng_below(rng, waiting->count)];
    uint32_t id = *drawn;
    *drawn = waiting->items[--waiting->count];
    return seeds->table.items[id].history.visits ? SEED_NONE : id;
}

uint32_t seeds_draw(const struct seeds *seeds, bool prefer_favoured, struct rng *rng)
{
    const id_array *favoured = &seeds->cover.favoured;
    if (prefer_favoured && favoured->count && rng_below(rng, 2)) {
        uint32_t id = favoured->items[rng_below(rng, favoured->count)];
        if (seeds->table.items[id].live)
            return id;
    }
    for (;;) {
        uint32_t id = (uint32_t)rng_below(rng, seeds->table.count);
        if (seeds->table.items[id].live)
            return id;
    }
}

void seeds_free(struct seeds *seeds)
{
    array_each (seed, &seeds->table)
        seed_clear(seed);
    array_free(&seeds->table);
    array_free(&seeds->waiting);
    array_free(&seeds->scratch);
    table_free(&seeds->paths);
    cover_free(&seeds->cover);
}
