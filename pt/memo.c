#include "pt/memo.h"

#include <smmintrin.h>
#include <string.h>

#include "util/alloc.h"

#define FIRST_SLOTS    4096
#define SLOTS_PER_STEP 8 /* a second probe is a mispredicted branch */
#define LIST_LENGTH    256
#define GROUP          8

static size_t slot_count(struct memo_index index)
{
    return index.offset_mask / sizeof *index.slots + 1;
}

static void allocate_slots(struct memo_index *index, size_t count)
{
    index->slots = alloc_zeroed(count, sizeof *index->slots);
    index->offset_mask = (count - 1) * sizeof *index->slots;
}

void memo_init(struct memo *memo, struct image *image, size_t limit)
{
    *memo = (struct memo){.index.steps = alloc_zeroed(limit + 1, sizeof(struct memo_step)),
                          .limit = limit,
                          .used = alloc_zeroed(limit + 1, sizeof *memo->used),
                          .walk.image = image};
    allocate_slots(&memo->index, FIRST_SLOTS);
}

void memo_free(struct memo *memo)
{
    free(memo->index.slots);
    free(memo->index.steps);
    free(memo->used);
    array_free(&memo->edges);
    table_free(&memo->settled);
    walk_forget(&memo->walk);
}

/* Move the hits out of the steps. They cannot go to the caller yet, who may drop the trace. */
static void settle(struct memo *memo)
{
    for (size_t i = 0; i < memo->used_count; i++) {
        const struct memo_step *step = memo_step(memo->index, memo->used[i]);
        const struct hit *edges = memo->edges.items + step->first_edge;
        for (const struct hit *edge = edges; edge < edges + step->edge_count; edge++)
            *table_slot(&memo->settled, edge->id + 1) += edge->count * step->hits;
        memo->unreadable += step->unreadable * step->hits;
    }
    memo->used_count = 0;
}

void memo_forget(struct memo *memo)
{
    settle(memo);
    free(memo->index.slots);
    allocate_slots(&memo->index, FIRST_SLOTS);
    memo->count = memo->edges.count = 0;
    walk_forget(&memo->walk);
}

/* Old steps go first: they tend to be the busy ones, which should be found at once. */
static void grow(struct memo *memo)
{
    struct memo_index old = memo->index;
    allocate_slots(&memo->index, 2 * slot_count(old));
    for (const struct memo_step *step = old.steps + 1; step <= old.steps + memo->count; step++) {
        struct memo_slot *from;
        struct memo_slot *to;
        memo_find(old, step->state, memo_state_hash(step->state), step->packet, &from);
        memo_find(memo->index, step->state, memo_state_hash(step->state), step->packet, &to);
        *to = *from;
    }
    free(old.slots);
}

struct memo_slot *memo_learn(struct memo *memo, walk_state state, token packet)
{
    struct walk_step walked;
    if (!walk_step(&memo->walk, state, packet, &walked))
        return NULL;
    if (memo->count >= memo->limit)
        memo_forget(memo);
    else if (memo->count >= slot_count(memo->index) / SLOTS_PER_STEP)
        grow(memo);

    struct memo_slot *slot;
    memo_find(memo->index, state, memo_state_hash(state), packet, &slot);
    *slot = (struct memo_slot){memo_state_hash(walked.next),
                               (uint32_t)(++memo->count * sizeof(struct memo_step))};
    memo->index.steps[memo->count] = (struct memo_step){
        .packet = packet,
        .state = state,
        .next = walked.next,
        /* One that counts nothing never looks unused, and so costs nothing at the end. */
        .hits = !walked.edge_count && !walked.unreadable,
        .first_edge = (uint32_t)memo->edges.count,
        .edge_count = walked.edge_count,
        .ends_in_edge = walked.ends_in_edge,
        .unreadable = walked.unreadable};
    array_reserve(&memo->edges, memo->edges.count + WALK_EDGE_LIMIT + GROUP);
    memcpy(memo->edges.items + memo->edges.count, walked.edges, sizeof walked.edges);
    memo->edges.count += walked.edge_count;
    memo->learned++;
    return slot;
}

void memo_retract(struct memo *memo, uint32_t edge)
{
    --*table_slot(&memo->settled, edge + 1);
}

static void add_all(struct counts *counts, const struct hit *list, size_t length)
{
    for (size_t i = 0; counts && i < length; i++)
        counts_add(counts, list[i].id, list[i].count);
}

/* A loop over each step's edges would end where no CPU can predict. So they are copied to one list
 * in whole groups, where the next step's overwrite those that are too many. */
static void add_hits(struct memo *memo, struct counts *counts)
{
    struct hit list[LIST_LENGTH + WALK_EDGE_LIMIT + GROUP];
    size_t length = 0;
    uint64_t unreadable = 0;
    const struct hit *all_edges = memo->edges.items;
    struct memo_index index = memo->index;
    for (const uint32_t *used = memo->used, *end = used + memo->used_count; used < end; used++) {
        struct memo_step step = *memo_step(index, *used);
        memo_step(index, *used)->hits = 0;
        const struct hit *edges = all_edges + step.first_edge;
        __m128i factors = _mm_setr_epi32(1, (int)step.hits, 1, (int)step.hits);
        for (size_t done = 0; done < step.edge_count; done += GROUP)
            for (size_t pair = 0; pair < GROUP; pair += 2)
                _mm_storeu_si128(
                    (__m128i *)(list + length + done + pair),
                    _mm_mullo_epi32(_mm_loadu_si128((const __m128i *)(edges + done + pair)),
                                    factors));
        length += step.edge_count;
        unreadable += step.unreadable * step.hits;
        if (length > LIST_LENGTH) {
            add_all(counts, list, length);
            length = 0;
        }
    }
    add_all(counts, list, length);
    memo->unreadable += unreadable;
}

uint64_t memo_finish(struct memo *memo, struct counts *counts)
{
    add_hits(memo, counts);
    uint64_t unreadable = memo->unreadable;
    if (memo->settled.count) {
        for (size_t i = 0; counts && i <= memo->settled.mask; i++) {
            struct table_slot slot = memo->settled.slots[i];
            if (slot.key)
                counts_add(counts, (uint32_t)slot.key - 1, (uint32_t)slot.value);
        }
        table_free(&memo->settled);
    }
    memo->used_count = memo->unreadable = 0;
    return unreadable;
}
