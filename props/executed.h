/* executed.h: the instructions that ran, worked out from edges.
 *
 * Code runs straight from where an edge lands to the next branch, through direct jumps and calls,
 * also into other modules. It goes on after a call only if the callee is seen to return, and
 * what follows does not lead to a conditional branch that has no edge. */
#pragma once
#include "props/stretch.h"

typedef ARRAY(struct edge) edge_list;

/* A zeroed struct is empty. */
struct executed {
    struct table chunks; /* by location / 64: a bit for each byte */
};

/* Fill an empty `executed` from edges of the program of `reach`, which holds what is decoded.
 * `entries` are functions that are known to have been called from outside. */
void executed_infer(struct executed *executed, struct reach *reach, const edge_list *edges,
                    const location_list *entries);
void executed_free(struct executed *executed);

static inline bool executed_holds(const struct executed *executed, location place)
{
    return table_get(&executed->chunks, place / 64) >> place % 64 & 1;
}

/* How many of the `size` bytes from `start` ran. */
uint64_t executed_bytes(const struct executed *executed, location start, uint64_t size);
