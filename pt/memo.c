#include "pt/memo.h"

#include <string.h>
#include <sys/mman.h>

#include "util/alloc.h"

#define FIRST_SLOTS    4096
#define SLOTS_PER_STEP 4
#define HUGE_PAGE      (2 * MIB)

/* A name is the state's number, scrambled, in the bits that choose a slot. */
#define NAME_SHIFT 5
#define SCRAMBLE   0x9e3779b1U
#define UNSCRAMBLE 0x0e8b2f51U
_Static_assert(SCRAMBLE *UNSCRAMBLE == 1, "one undoes the other");
_Static_assert(sizeof(struct memo_step) == 1 << NAME_SHIFT, "a name is a slot's offset");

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

static size_t slot_count(const struct memo *memo)
{
    return memo->offset_mask / sizeof(struct memo_step) + 1;
}

static void allocate_slots(struct memo *memo, size_t slots)
{
    /* Steps are scattered, so with small pages most lookups would miss the TLB. */
    size_t size = ROUND_UP(slots * sizeof(struct memo_step), HUGE_PAGE);
    memo->steps = aligned_alloc(HUGE_PAGE, size);
    if (!memo->steps)
        abort();
    madvise(memo->steps, size, MADV_HUGEPAGE);
    memset(memo->steps, 0, slots * sizeof(struct memo_step));
    memo->offset_mask = (slots - 1) * sizeof(struct memo_step);
    memo->used = alloc_resize(memo->used, slots / SLOTS_PER_STEP + 1, sizeof *memo->used);
}

void memo_init(struct memo *memo, struct image *image, size_t limit)
{
    *memo = (struct memo){.limit = limit, .walk.image = image};
    allocate_slots(memo, FIRST_SLOTS);
    name_state(memo, 0);
}

void memo_free(struct memo *memo)
{
    free(memo->steps);
    free(memo->used);
    array_free(&memo->edges);
    array_free(&memo->states);
    table_free(&memo->state_names);
    table_free(&memo->settled);
    walk_forget(&memo->walk);
}

static struct memo_step *used_step(const struct memo *memo, size_t index)
{
    return (struct memo_step *)((char *)memo->steps + memo->used[index]);
}

/* Move the hits out of the steps. They cannot go to the caller yet, who may drop the trace. */
static void settle(struct memo *memo)
{
    for (size_t i = 0; i < memo->used_count; i++) {
        struct memo_step *step = used_step(memo, i);
        for (unsigned edge = 0; edge < step->edge_count; edge++)
            *table_slot(&memo->settled, memo->edges.items[step->first_edge + edge] + 1) +=
                step->hits;
        memo->unreadable += step->unreadable * step->hits;
        step->hits = 0;
    }
    memo->used_count = 0;
}

void memo_forget(struct memo *memo)
{
    settle(memo);
    memset(memo->steps, 0, slot_count(memo) * sizeof *memo->steps);
    memo->count = memo->edges.count = memo->states.count = 0;
    table_free(&memo->state_names);
    walk_forget(&memo->walk);
    name_state(memo, 0);
}

static struct memo_step *free_slot(const struct memo *memo, memo_state state, token packet)
{
    size_t index = (memo_hash(state, packet) & memo->offset_mask) / sizeof *memo->steps;
    while (memo->steps[index].packet)
        index = (index + 1) & (slot_count(memo) - 1);
    return &memo->steps[index];
}

static void grow(struct memo *memo)
{
    settle(memo);
    AUTO_FREE struct memo_step *old = memo->steps;
    size_t slots = slot_count(memo);
    allocate_slots(memo, 2 * slots);
    for (const struct memo_step *step = old; step < old + slots; step++)
        if (step->packet)
            *free_slot(memo, step->state, step->packet) = *step;
}

struct memo_step *memo_learn(struct memo *memo, memo_state state, token packet)
{
    walk_state from = named_state(memo, state);
    struct walk_step walked;
    if (!walk_step(&memo->walk, from, packet, &walked))
        return NULL;
    if (memo->count >= memo->limit) {
        memo_forget(memo);
        state = name_state(memo, from);
    } else if (memo->count >= slot_count(memo) / SLOTS_PER_STEP) {
        grow(memo);
    }

    struct memo_step *step = free_slot(memo, state, packet);
    *step = (struct memo_step){.packet = packet,
                               .state = state,
                               .next = name_state(memo, walked.next),
                               .first_edge = (uint32_t)memo->edges.count,
                               .edge_count = walked.edge_count,
                               .ends_in_edge = walked.ends_in_edge,
                               .unreadable = walked.unreadable};
    for (unsigned i = 0; i < walked.edge_count; i++)
        array_push(&memo->edges, walked.edges[i]);
    memo->count++;
    return step;
}

void memo_retract(struct memo *memo, uint32_t edge)
{
    --*table_slot(&memo->settled, edge + 1);
}

uint64_t memo_finish(struct memo *memo, struct counts *counts)
{
    uint64_t unreadable = memo->unreadable;
    const uint32_t *edges = memo->edges.items;
    for (size_t i = 0, used = memo->used_count; i < used; i++) {
        struct memo_step *step = used_step(memo, i);
        uint32_t hits = step->hits;
        step->hits = 0;
        unreadable += step->unreadable * hits;
        if (counts)
            for (uint32_t edge = step->first_edge, end = edge + step->edge_count; edge < end;)
                counts_add(counts, edges[edge++], hits);
    }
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
