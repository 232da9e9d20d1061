/* memo.h: remembers the walk's steps, by state and token, in bounded memory.
 *
 * Replaying a step only raises its counter. Its edges are added up once, when the trace ends. */
#pragma once
#include "props/counts.h"
#include "pt/walk.h"

/* They lie in the order in which they were learned, so a path through the program is compact. */
struct memo_step {
    token packet;
    walk_state state, next;
    uint32_t hits; /* in this trace */
    uint32_t first_edge : 22, edge_count : 8, ends_in_edge : 1, unreadable : 1;
};

/* An edge's id, and above it how often a step takes it. */
typedef uint32_t memo_edge;
#define MEMO_ID_BITS    21
#define MEMO_MOST_TIMES (UINT32_MAX >> MEMO_ID_BITS)
_Static_assert(EDGE_LIMIT == 1 << MEMO_ID_BITS, "the remainder is the id");

/* With the next hash here, one lookup need not wait for the step of the one before. */
struct memo_slot {
    uint32_t next_hash;
    uint32_t step; /* its place in bytes; 0 in a free slot */
};

/* All that a lookup needs. */
struct memo_index {
    struct memo_slot *slots; /* open addressing */
    size_t offset_mask;      /* of a slot's place in bytes */
    struct memo_step *steps; /* the first is a dummy; they never move */
};

struct memo {
    struct memo_index index;
    size_t count, limit;
    uint64_t learned; /* steps ever */
    uint32_t *used;   /* the places of the steps that have hits */
    size_t used_count;

    memo_edge *edges; /* of one pass of each step */
    size_t edge_count;
    uint32_t highest_id;
    uint8_t *places; /* by edge id: where memo_join() has last put it */

    /* This trace's counts that no step holds any longer, by edge id + 1. */
    struct table settled;
    uint64_t unreadable;
    struct walk walk;
};

/* `limit`, at most 2^19, is the most steps to remember; past it, the memo starts afresh. */
void memo_init(struct memo *memo, struct image *image, size_t limit);
void memo_free(struct memo *memo);

/* Forget every step. Their hits stay counted. */
void memo_forget(struct memo *memo);

static inline struct memo_step *memo_step(struct memo_index index, uint32_t place)
{
    return (struct memo_step *)((char *)index.steps + place);
}

static inline uint32_t memo_state_hash(walk_state state)
{
    return (uint32_t)(state * 0xa0761d6478bd642f >> 36);
}

/* A phrase is hashed without its state, so that its step can be fetched before that is known. */
static inline uint32_t memo_salt(walk_state state, token packet)
{
    return packet & TOKEN_PHRASE ? 0 : memo_state_hash(state);
}

static inline size_t memo_first_offset(size_t salt, token packet)
{
    return salt ^ (packet * 0x9e3779b97f4a7c15 >> 36);
}

static inline struct memo_slot *memo_slot(struct memo_index index, size_t offset)
{
    return (struct memo_slot *)((char *)index.slots + (offset & index.offset_mask));
}

/* Whether the memo has the step. `*slot` is its slot, or the free one where it belongs. */
static inline bool memo_find(struct memo_index index, walk_state state, size_t salt, token packet,
                             struct memo_slot **slot)
{
    for (size_t offset = memo_first_offset(salt, packet);; offset += sizeof **slot) {
        *slot = memo_slot(index, offset);
        const struct memo_step *step = memo_step(index, (*slot)->step);
        if (__builtin_expect(step->packet == packet && step->state == state, 1))
            return true;
        if (!(*slot)->step)
            return false;
    }
}

/* Count one pass of a step. It has no branch, since a first pass is unpredictable. */
static inline void memo_hit(struct memo_index index, uint32_t place, uint32_t **used_end)
{
    **used_end = place;
    *used_end += !memo_step(index, place)->hits++;
}

/* The same for a step by itself. Returns its next state. */
static inline walk_state memo_take(struct memo *memo, uint32_t place)
{
    uint32_t *used_end = memo->used + memo->used_count;
    memo_hit(memo->index, place, &used_end);
    memo->used_count = (size_t)(used_end - memo->used);
    return memo_step(memo->index, place)->next;
}

/* The edge that a step ends in, or EDGE_NONE. */
static inline uint32_t memo_open_edge(const struct memo *memo, uint32_t place)
{
    const struct memo_step *step = memo_step(memo->index, place);
    return step->ends_in_edge ? memo->edges[step->first_edge + step->edge_count - 1] % EDGE_LIMIT
                              : EDGE_NONE;
}

/* Walk a step that the memo lacks, and remember it. NULL if the walk refuses it. Slots may move. */
struct memo_slot *memo_learn(struct memo *memo, walk_state state, token packet);

/* Remember the steps of `tokens` from `state` as one, by `name`, if they are all known and not too
 * much for one. Slots may move. */
void memo_join(struct memo *memo, walk_state state, const token *tokens, size_t count, token name);

/* Take back one pass of an edge. */
void memo_retract(struct memo *memo, uint32_t edge);

/* End the trace, adding its edges to `counts` unless that is NULL. Returns how often it entered
 * unreadable code. */
uint64_t memo_finish(struct memo *memo, struct counts *counts);
