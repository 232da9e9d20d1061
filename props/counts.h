/* counts.h: one run's edge counts, and whether they hold anything new. Freestanding: under the
 * software tracer this code runs inside the target. */
#pragma once
#include "util/base.h"

#define EDGE_LIMIT  ((uint32_t)1 << 21)
#define COUNTS_LINE 16 /* counters in a cache line */
/* Edges below this id are always scanned, so counting them need not mark their line. */
#define COUNTS_UNMARKED 4096

/* All zero between runs. */
struct counts {
    uint32_t count[EDGE_LIMIT];               /* by edge id */
    uint8_t marked[EDGE_LIMIT / COUNTS_LINE]; /* nonzero: the line may hold a count */
};

static inline void counts_add(struct counts *counts, uint32_t id, uint32_t times)
{
    counts->count[id] += times;
    counts->marked[id / COUNTS_LINE] = 1;
}

/* One edge that a run took. */
struct hit {
    uint32_t id, count;
};

/* A borrowed list of them, by ascending id. */
struct hits {
    const struct hit *items;
    size_t count;
};

/* AFL's class of a count, as one bit: 1, 2, 3, 4-7, 8-15, 16-31, 32-127, 128 and up. */
static inline uint8_t counts_class(uint32_t count)
{
    if (count < 4)
        return (uint8_t)(1U << count >> 1);
    return count < 8 ? 8 : count < 16 ? 16 : count < 32 ? 32 : count < 128 ? 64 : 128;
}

struct counts_digest {
    uint64_t checksum; /* of the ids and their classes; comparable within one process only */
    bool novel;        /* some edge has a class that `seen` lacks */
};

/* Write the edges below `limit` that have a count to `hits`, and return how many there are. */
size_t counts_list(const struct counts *counts, uint32_t limit, struct hit *hits);

/* Digest the counts of the edges below `limit` and zero them. `seen` has EDGE_LIMIT bytes: for
 * each edge, the classes that are not news. Whole lines are taken, so the counts past `limit` must
 * be zero; given that, the digest does not depend on `limit`. */
struct counts_digest counts_take(struct counts *counts, uint32_t limit, const uint8_t *seen);
