/* reach.h: the blocks that edges imply: those at either end, and those they reach by direct jumps,
 * calls and fall-through. A function is disassembled when an edge first implies a block of it. */
#pragma once
#include "props/graph.h"
#include "props/program.h"

#define NODE_NONE UINT32_MAX

/* A block that some edge has implied. Nodes are numbered densely, in order of first sight. */
struct node {
    const struct block *block;
    const struct graph *graph;
    uint32_t module;
};

/* What measuring a run needs of a node, kept apart so that it stays in the cache. */
struct node_sum {
    struct block_properties properties;
    uint32_t first_implied, implied_count; /* its share of `implied` */
};

/* Where an edge lies among the nodes. */
struct reach_edge {
    uint32_t source, destination; /* or NODE_NONE */
    /* Which successor of the source it leads to, from 1; for a conditional branch, its enum side.
     * 0 for a call, or a jump that the graph does not have. */
    uint16_t successor;
    bool scores; /* for cmp_const */
    bool resolved;
};

/* Set `program`, and zero the rest. */
struct reach {
    struct program *program;
    ARRAY(struct node) nodes;
    ARRAY(struct node_sum) sums;    /* by node */
    ARRAY(uint32_t) implied;        /* the nodes that run whenever a node does */
    ARRAY(struct reach_edge) edges; /* by edge id */
    ARRAY(struct code *) code;      /* by module index; NULL until needed */
    ARRAY(struct graph *) graphs;
    struct table graph_numbers; /* by the function's location: an index plus one */
    struct table node_numbers;  /* the same by the block's location */
};

void reach_free(struct reach *reach);

/* For a module of the program. */
struct code *reach_code(struct reach *reach, uint32_t module);

/* The graph of the function that holds `place`, or NULL. It lasts as long as `reach`. */
const struct graph *reach_graph(struct reach *reach, location place);

/* The node of the block that starts at `place`, or NODE_NONE if no edge has implied it. */
uint32_t reach_find_node(const struct reach *reach, location place);

/* reach_edge()'s helper. */
void reach_resolve(struct reach *reach, uint32_t id);

/* On first sight, this adds the nodes that the edge implies. */
static inline struct reach_edge reach_edge(struct reach *reach, uint32_t id)
{
    if (id >= reach->edges.count || !reach->edges.items[id].resolved)
        reach_resolve(reach, id);
    return reach->edges.items[id];
}
