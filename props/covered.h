/* covered.h: what a set of inputs covers: its edges, and the code that they imply. */
#pragma once
#include "props/executed.h"

/* Set `reach`, which is borrowed and may be shared, and zero the rest. */
struct covered {
    struct reach *reach;
    struct table edges;   /* by id: how many inputs take it; 0 if only the target's start-up does */
    struct table modules; /* in which an edge starts or ends: 1 if one comes from another module */
    location_list entries; /* as for executed_infer() */
    struct executed executed;
};

/* Note that `inputs` take an edge. Of several numbers for one edge, the highest stands. */
void covered_add(struct covered *covered, struct edge edge, uint64_t inputs);
/* Add the edges of `more`, which has the same program. */
void covered_join(struct covered *covered, const struct covered *more);
/* Work out `executed`, once all edges are there. */
void covered_infer(struct covered *covered);
void covered_free(struct covered *covered);

/* The number for one side of a conditional branch, or NULL if it was never taken. */
const uint64_t *covered_side(const struct covered *covered, location branch, uint64_t destination);
