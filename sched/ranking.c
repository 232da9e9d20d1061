#include "sched/ranking.h"

#include <math.h>
#include <string.h>

#include "util/alloc.h"

#define EPSILON     1e-11
#define TIME_MARGIN 1.05

/* The properties of a seed's past. A mutant has none, so they say nothing about it. */
#define HISTORIC                                                                                   \
    (1U << PROPERTY_EDGE_CHANGE_EFF | 1U << PROPERTY_INTERESTING | 1U << PROPERTY_RARE_FILE)
/* Those in which two inputs with one trace can differ. */
#define DECISIVE                                                                                   \
    (1U << PROPERTY_FAST | 1U << PROPERTY_SLOW | 1U << PROPERTY_LONG | 1U << PROPERTY_SHORT |      \
     1U << PROPERTY_DEPTH)

struct entry {
    double key; /* lower is better */
    uint32_t id;
};

size_t ranking_capacity(const struct sched_settings *settings, size_t seeds)
{
    size_t share = (size_t)(settings->queue_ratio * (double)seeds + 1e-9);
    return MIN(MAX(share, settings->queue_floor), settings->queue_ceiling);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Leave the best `capacity` seeds in `entries`, which has room for twice as many. */
static size_t select_best(const seed_table *seeds, enum property property, struct entry *entries,
                          size_t capacity)
{
    double sign = property_lower_is_better(property) ? 1 : -1;
    double worst = INFINITY;
    size_t count = 0;
    for (uint32_t id = 0; id < seeds->count; id++) {
        double value = seeds->items[id].values[property];
        if (sign * value >= worst || !seeds->items[id].live || !property_admits(property, value))
            continue;
        entries[count++] = (struct entry){sign * value, id};
        if (count == 2 * capacity) {
            qsort(entries, count, sizeof *entries, compare_entries);
            count = capacity;
            worst = entries[count - 1].key;
        }
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    return MIN(count, capacity);
}

static uint32_t choose_top(const struct ranking *ranking, const seed_table *seeds)
{
    uint32_t counts[PROPERTY_COUNT] = {0};
    array_each (id, &ranking->queues[PROPERTY_INTERESTING])
        for (unsigned property = 0; property < PROPERTY_COUNT; property++)
            counts[property] += (seeds->items[*id].queues >> property) & 1;
    counts[PROPERTY_INTERESTING] = 0;
    return ranking_top_three(counts);
}

void ranking_build(struct ranking *ranking, seed_table *seeds, size_t capacity)
{
    AUTO_FREE struct entry *entries = alloc_zeroed(2 * capacity, sizeof *entries);
    array_each (seed, seeds)
        seed->queues = 0;
    ranking->filled = 0;
    for (unsigned property = 0; property < PROPERTY_COUNT; property++) {
        size_t count = select_best(seeds, property, entries, capacity);
        ranking->queues[property].count = 0;
        for (size_t i = 0; i < count; i++) {
            array_push(&ranking->queues[property], entries[i].id);
            seeds->items[entries[i].id].queues |= 1U << property;
        }
        ranking->best[property] = count ? fabs(entries[0].key) : 0;
        ranking->filled |= (uint32_t)(count > 0) << property;
    }
    ranking->top = choose_top(ranking, seeds);
}

uint32_t ranking_top_three(const uint32_t counts[PROPERTY_COUNT])
{
    uint32_t top = 0;
    for (unsigned property = 0; property < PROPERTY_COUNT; property++) {
        unsigned above = 0;
        for (unsigned other = 0; other < PROPERTY_COUNT; other++)
            above += counts[other] > counts[property];
        top |= (uint32_t)(counts[property] && above < 3) << property;
    }
    return top;
}

double ranking_score(const struct ranking *ranking, const double *values)
{
    double score = 0;
    for (uint32_t left = ranking->top & ~HISTORIC; left; left &= left - 1) {
        unsigned property = __builtin_ctz(left);
        double ratio = (values[property] + EPSILON) / (ranking->best[property] + EPSILON);
        score += property_lower_is_better(property) ? 1 / ratio : ratio;
    }
    return score;
}

bool ranking_can_replace(const struct ranking *ranking)
{
    return ranking->top & DECISIVE;
}

bool ranking_prefers(const struct ranking *ranking, const struct seed *stored,
                     const struct mutant *mutant, uint32_t depth)
{
    double values[PROPERTY_COUNT];
    memcpy(values, stored->values, sizeof values);
    seed_set_cost(values, mutant->size, mutant->ns);
    values[PROPERTY_FAST] *= TIME_MARGIN;
    values[PROPERTY_SLOW] /= TIME_MARGIN;
    values[PROPERTY_DEPTH] = depth;
    return ranking_score(ranking, values) > ranking_score(ranking, stored->values);
}

void ranking_free(struct ranking *ranking)
{
    for (unsigned property = 0; property < PROPERTY_COUNT; property++)
        array_free(&ranking->queues[property]);
}
