#include "pt/memo.h"

#include <string.h>

#include "util/alloc.h"

#define FIRST_SLOTS    4096
#define SLOTS_PER_STEP 8
#define LIST_LENGTH    512

/* A name is the state's number, scrambled, in the bits that choose a slot. */
#define NAME_SHIFT 3
#define SCRAMBLE   0x9e3779b1U
#define UNSCRAMBLE 0x0e8b2f51U
_Static_assert(SCRAMBLE *UNSCRAMBLE == 1, "one undoes the other");
_Static_assert(sizeof(struct memo_slot) == 1 << NAME_SHIFT, "a name is a slot's offset");

static memo_state name_state(struct memo *memo, walk_state state)
{
    uint64_t *number = table_slot(&memo->state_names, state);
    if (!*number) {
        array_push(&memo->states, state);
        *number = memo->states.count;
    }
    return (uint32_t)(*number - 1) * SCRAMBLE << NAME_SHIFT | walk_waits(state);
}

static walk_state named_state(const struct memo *memo, memo_state name)
{
    return memo->states.items[(name >> NAME_SHIFT) * UNSCRAMBLE & UINT32_MAX >> NAME_SHIFT];
}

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
    name_state(memo, 0);
}

void memo_free(struct memo *memo)
{
    free(memo->index.slots);
    free(memo->index.steps);
    free(memo->used);
    array_free(&memo->edges);
    array_free(&memo->states);
    table_free(&memo->state_names);
    table_free(&memo->settled);
    walk_forget(&memo->walk);
}

/* Move the hits out of the steps. They cannot go to the caller yet, who may drop the trace. */
static void settle(struct memo *memo)
{
    for (size_t i = 0; i < memo->used_count; i++) {
        const struct memo_step *step = memo_step(memo->index, memo->used[i]);
        for (unsigned edge = 0; edge < step->edge_count; edge++)
            *table_slot(&memo->settled, memo->edges.items[step->first_edge + edge] + 1) +=
                step->hits;
        memo->unreadable += step->unreadable * step->hits;
    }
    memo->used_count = 0;
}

void memo_forget(struct memo *memo)
{
    settle(memo);
    free(memo->index.slots);
    allocate_slots(&memo->index, FIRST_SLOTS);
    memo->count = memo->edges.count = memo->states.count = 0;
    table_free(&memo->state_names);
    walk_forget(&memo->walk);
    name_state(memo, 0);
}

/* Old steps go first: they tend to be the busy ones, which should be found at once. */
static void grow(struct memo *memo)
{
    struct memo_index old = memo->index;
    allocate_slots(&memo->index, 2 * slot_count(old));
    for (const struct memo_step *step = old.steps + 1; step <= old.steps + memo->count; step++) {
        struct memo_slot *from;
        struct memo_slot *to;
        memo_find(old, step->state, step->packet, &from);
        memo_find(memo->index, step->state, step->packet, &to);
        *to = *from;
    }
    free(old.slots);
}

struct memo_slot *memo_learn(struct memo *memo, memo_state state, token packet)
{
    walk_state from = named_state(memo, state);
    struct walk_step walked;
    if (!walk_step(&memo->walk, from, packet, &walked))
        return NULL;
    if (memo->count >= memo->limit) {
        memo_forget(memo);
        state = name_state(memo, from);
    } else if (memo->count >= slot_count(memo->index) / SLOTS_PER_STEP) {
        grow(memo);
    }

    struct memo_slot *slot;
    memo_find(memo->index, state, packet, &slot);
    *slot = (struct memo_slot){name_state(memo, walked.next),
                               (uint32_t)(++memo->count * sizeof(struct memo_step))};
    memo->index.steps[memo->count] = (struct memo_step){
        .packet = packet,
        .state = state,
        /* One that counts nothing never looks unused, and so costs nothing at the end. */
        .hits = !walked.edge_count && !walked.unreadable,
        .first_edge = (uint32_t)memo->edges.count,
        .edge_count = walked.edge_count,
        .ends_in_edge = walked.ends_in_edge,
        .unreadable = walked.unreadable};
    array_reserve(&memo->edges, memo->edges.count + WALK_EDGE_LIMIT);
    memcpy(memo->edges.items + memo->edges.count, walked.edges, sizeof walked.edges);
    memo->edges.count += walked.edge_count;
    memo->learned++;
    return slot;
}

void memo_retract(struct memo *memo, uint32_t edge)
{
    --*table_slot(&memo->settled, edge + 1);
}

static void add_all(struct counts *counts, const uint32_t *ids, const uint32_t *hits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        counts_add(counts, ids[i], hits[i]);
}

/* A loop over each step's edges would end where no CPU can predict. So the most that a step can have
 * are copied to one list, where the next step's overwrite those that are too many. */
static void add_hits(struct memo *memo, struct counts *counts)
{
    uint32_t ids[LIST_LENGTH + WALK_EDGE_LIMIT];
    uint32_t hits[LIST_LENGTH + WALK_EDGE_LIMIT];
    size_t listed = 0;
    for (size_t i = 0; i < memo->used_count; i++) {
        struct memo_step *step = memo_step(memo->index, memo->used[i]);
        memcpy(ids + listed, memo->edges.items + step->first_edge, WALK_EDGE_LIMIT * sizeof *ids);
        for (size_t edge = 0; edge < WALK_EDGE_LIMIT; edge++)
            hits[listed + edge] = step->hits;
        listed += step->edge_count;
        memo->unreadable += step->unreadable * step->hits;
        step->hits = 0;
        if (listed > LIST_LENGTH) {
            add_all(counts, ids, hits, counts ? listed : 0);
            listed = 0;
        }
    }
    add_all(counts, ids, hits, counts ? listed : 0);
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
