#include "pt/memo.h"

#include <smmintrin.h>
#include <string.h>

#include "util/alloc.h"

#define FIRST_SLOTS    4096
#define SLOTS_PER_STEP 8 /* a second probe is a mispredicted branch */
#define LIST_LENGTH    256
#define GROUP          16
/* By the fields of a step. */
#define STEP_EDGES UINT8_MAX
#define ALL_EDGES  ((size_t)1 << 22)

static size_t slot_count(struct memo_index index)
{
    return index.offset_mask / sizeof *index.slots + 1;
}

static void allocate_slots(struct memo_index *index, size_t count)
{
    index->slots = alloc_table(count, sizeof *index->slots);
    index->offset_mask = (count - 1) * sizeof *index->slots;
}

void memo_init(struct memo *memo, struct image *image, size_t limit)
{
    *memo = (struct memo){.index.steps = alloc_table(limit + 1, sizeof(struct memo_step)),
                          .limit = limit,
                          .used = alloc_zeroed(limit + 1, sizeof *memo->used),
                          .edges = alloc_table(ALL_EDGES + STEP_EDGES + GROUP, sizeof(memo_edge)),
                          .places = alloc_zeroed(EDGE_LIMIT, sizeof *memo->places),
                          .walk.image = image};
    allocate_slots(&memo->index, FIRST_SLOTS);
}

void memo_free(struct memo *memo)
{
    free(memo->index.slots);
    free(memo->index.steps);
    free(memo->used);
    free(memo->places);
    free(memo->edges);
    table_free(&memo->settled);
    walk_forget(&memo->walk);
}

/* Move the hits out of the steps. They cannot go to the caller yet, who may drop the trace. */
static void settle(struct memo *memo)
{
    for (size_t i = 0; i < memo->used_count; i++) {
        const struct memo_step *step = memo_step(memo->index, memo->used[i]);
        const memo_edge *edges = memo->edges + step->first_edge;
        for (const memo_edge *edge = edges; edge < edges + step->edge_count; edge++)
            *table_slot(&memo->settled, *edge % EDGE_LIMIT + 1) += *edge / EDGE_LIMIT * step->hits;
        memo->unreadable += step->unreadable * step->hits;
    }
    memo->used_count = 0;
}

void memo_forget(struct memo *memo)
{
    settle(memo);
    free(memo->index.slots);
    allocate_slots(&memo->index, FIRST_SLOTS);
    memo->count = memo->edge_count = 0;
    walk_forget(&memo->walk);
}

/* The slot of a step, or the free one where it belongs. */
static struct memo_slot *slot_of(struct memo_index index, walk_state state, token packet)
{
    struct memo_slot *slot;
    memo_find(index, state, memo_salt(state, packet), packet, &slot);
    return slot;
}

static struct memo_slot *enter(struct memo_index index, const struct memo_step *step)
{
    struct memo_slot *slot = slot_of(index, step->state, step->packet);
    *slot = (struct memo_slot){memo_state_hash(step->next),
                               (uint32_t)((size_t)(step - index.steps) * sizeof *step)};
    return slot;
}

/* Old steps go first: they tend to be the busy ones, which should be found at once. */
static void grow(struct memo *memo)
{
    free(memo->index.slots);
    allocate_slots(&memo->index, 2 * slot_count(memo->index));
    for (size_t i = 1; i <= memo->count; i++)
        enter(memo->index, &memo->index.steps[i]);
}

/* `step` lacks only its hits and the place of its edges. */
static struct memo_slot *remember(struct memo *memo, struct memo_step step, const struct hit *edges)
{
    if (memo->count >= memo->limit || memo->edge_count >= ALL_EDGES)
        memo_forget(memo);
    else if (memo->count >= slot_count(memo->index) / SLOTS_PER_STEP)
        grow(memo);

    /* One that counts nothing never looks unused, and so costs nothing at the end. */
    step.hits = !step.edge_count && !step.unreadable;
    step.first_edge = (uint32_t)memo->edge_count;
    for (const struct hit *edge = edges; edge < edges + step.edge_count; edge++) {
        memo->edges[memo->edge_count++] = edge->count << MEMO_ID_BITS | edge->id;
        memo->highest_id = MAX(memo->highest_id, edge->id);
    }
    memo->index.steps[++memo->count] = step;
    return enter(memo->index, &memo->index.steps[memo->count]);
}

struct memo_slot *memo_learn(struct memo *memo, walk_state state, token packet)
{
    struct walk_step walked;
    if (!walk_step(&memo->walk, state, packet, &walked))
        return NULL;
    memo->learned++;
    return remember(memo,
                    (struct memo_step){packet, state, walked.next, .edge_count = walked.edge_count,
                                       .ends_in_edge = walked.ends_in_edge,
                                       .unreadable = walked.unreadable},
                    walked.edges);
}

/* Add the edges of `step` to the `count` in `edges`, each once, and return the new count. */
static size_t merge_edges(struct memo *memo, const struct memo_step *step, struct hit *edges,
                          size_t count)
{
    const memo_edge *more = memo->edges + step->first_edge;
    for (const memo_edge *end = more + step->edge_count; more < end; more++) {
        uint32_t id = *more % EDGE_LIMIT;
        uint8_t *place = &memo->places[id];
        if (*place >= count || edges[*place].id != id) {
            *place = (uint8_t)count;
            edges[count++] = (struct hit){id, 0};
        }
        edges[*place].count += *more / EDGE_LIMIT;
    }
    return count;
}

void memo_join(struct memo *memo, walk_state state, const token *tokens, size_t count, token name)
{
    struct memo_step joined = {name, state, .next = state};
    struct hit edges[STEP_EDGES];
    uint32_t open_edge = EDGE_NONE;
    for (const token *next = tokens; next < tokens + count; next++) {
        uint32_t place = slot_of(memo->index, joined.next, *next)->step;
        const struct memo_step *step = memo_step(memo->index, place);
        if (!place || step->unreadable || joined.edge_count + step->edge_count > STEP_EDGES)
            return;
        joined.edge_count = merge_edges(memo, step, edges, joined.edge_count);
        joined.next = step->next;
        open_edge = memo_open_edge(memo, place);
    }
    joined.ends_in_edge = open_edge != EDGE_NONE;
    if (joined.ends_in_edge) {
        struct hit *open = &edges[memo->places[open_edge]];
        struct hit last = *open;
        *open = edges[joined.edge_count - 1];
        edges[joined.edge_count - 1] = last;
    }
    remember(memo, joined, edges);
}

void memo_retract(struct memo *memo, uint32_t edge)
{
    --*table_slot(&memo->settled, edge + 1);
}

struct edge_list {
    uint32_t ids[LIST_LENGTH + STEP_EDGES + GROUP];
    uint32_t times[LIST_LENGTH + STEP_EDGES + GROUP];
};

static void add_all(const struct memo *memo, struct counts *counts, const struct edge_list *list,
                    size_t length)
{
    if (counts && memo->highest_id < COUNTS_UNMARKED)
#pragma GCC unroll 4
        for (size_t i = 0; i < length; i++)
            counts->count[list->ids[i]] += list->times[i];
    else if (counts)
        for (size_t i = 0; i < length; i++)
            counts_add(counts, list->ids[i], list->times[i]);
}

static void list_four(struct edge_list *list, size_t place, const memo_edge *edges, uint32_t hits)
{
    __m128i four = _mm_loadu_si128((const __m128i *)edges);
    _mm_storeu_si128((__m128i *)(list->ids + place),
                     _mm_and_si128(four, _mm_set1_epi32(EDGE_LIMIT - 1)));
    _mm_storeu_si128(
        (__m128i *)(list->times + place),
        _mm_mullo_epi32(_mm_srli_epi32(four, MEMO_ID_BITS), _mm_set1_epi32((int)hits)));
}

/* A loop over each step's edges would end where no CPU can predict. So they are copied to one list
 * in whole groups, where the next step's overwrite those that are too many. */
static void add_hits(struct memo *memo, struct counts *counts)
{
    struct edge_list list;
    size_t length = 0;
    uint64_t unreadable = 0;
    const memo_edge *all_edges = memo->edges;
    struct memo_index index = memo->index;
    for (const uint32_t *used = memo->used, *end = used + memo->used_count; used < end; used++) {
        struct memo_step step = *memo_step(index, *used);
        memo_step(index, *used)->hits = 0;
        for (size_t done = 0; done < step.edge_count; done += GROUP)
            for (size_t edge = done; edge < done + GROUP; edge += 4)
                list_four(&list, length + edge, all_edges + step.first_edge + edge, step.hits);
        length += step.edge_count;
        unreadable += step.unreadable * step.hits;
        if (length > LIST_LENGTH) {
            add_all(memo, counts, &list, length);
            length = 0;
        }
    }
    add_all(memo, counts, &list, length);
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
