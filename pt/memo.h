/* memo.h: remembers the walk's steps, by state and packet, in bounded memory.
 *
 * Replaying a step only raises its counter. Its edges are added up once, when the trace ends. */
#pragma once
#include "props/counts.h"
#include "pt/walk.h"

/* A walk_state under a short name, which is also its share of a step's hash. */
typedef uint32_t memo_state;
#define MEMO_START ((memo_state)0)
#define MEMO_WAITS 1 /* the bit that is set if walk_waits() */

struct memo_step {
    token packet; /* 0 in a free slot */
    memo_state state, next;
    uint32_t hits; /* in this trace */
    uint32_t first_edge;
    uint8_t edge_count;
    bool ends_in_edge, unreadable;
};

struct memo {
    struct memo_step *steps; /* open addressing, at most a quarter full */
    size_t offset_mask;      /* of a slot's place in bytes */
    size_t count, limit;
    uint32_t *used; /* the places of the steps that have hits */
    size_t used_count;

    ARRAY(uint32_t) edges;
    ARRAY(walk_state) states;
    struct table state_names;

    /* This trace's counts that no step holds any longer, by edge id + 1. */
    struct table settled;
    uint64_t unreadable;
    struct walk walk;
};

/* `limit` is the most steps to remember; past it, the memo starts afresh. */
void memo_init(struct memo *memo, struct image *image, size_t limit);
void memo_free(struct memo *memo);

/* Forget every step. Their hits stay counted, and only MEMO_START keeps its meaning. */
void memo_forget(struct memo *memo);

/* Where the search for a step starts, in bytes from the first slot and before masking. */
static inline size_t memo_hash(memo_state state, token packet)
{
    return state ^ (packet * 0x9e3779b97f4a7c15 >> 34);
}

/* The step, or NULL if it is new. */
static inline struct memo_step *memo_find(struct memo_step *steps, size_t offset_mask,
                                          memo_state state, token packet)
{
    for (size_t offset = memo_hash(state, packet);; offset += sizeof *steps) {
        struct memo_step *step = (struct memo_step *)((char *)steps + (offset & offset_mask));
        if (__builtin_expect(step->packet == packet && step->state == state, 1))
            return step;
        if (!step->packet)
            return NULL;
    }
}

/* Count one pass of `step`. It has no branch, since a first pass is unpredictable. */
static inline void memo_hit(struct memo_step *steps, struct memo_step *step, uint32_t **used_end)
{
    **used_end = (uint32_t)((char *)step - (char *)steps);
    *used_end += !step->hits++;
}

/* The edge that `step` ends in, or EDGE_NONE. */
static inline uint32_t memo_open_edge(const struct memo *memo, const struct memo_step *step)
{
    return step->ends_in_edge ? memo->edges.items[step->first_edge + step->edge_count - 1]
                              : EDGE_NONE;
}

/* Walk a step that the memo lacks, and remember it. NULL if the walk refuses it. All other steps
 * may move, and all other memo_states lose their meaning. */
struct memo_step *memo_learn(struct memo *memo, memo_state state, token packet);

/* Take back one pass of an edge. */
void memo_retract(struct memo *memo, uint32_t edge);

/* End the trace, adding its edges to `counts` unless that is NULL. Returns how often it entered
 * unreadable code. */
uint64_t memo_finish(struct memo *memo, struct counts *counts);
