/* graph.h: one function's blocks, with their links and properties. A call ends a block only if it
 * does not return. */
#pragma once
#include "props/rules.h"

struct block {
    uint64_t start;
    uint32_t size;
    /* Its links are its successors, then the functions of this module that it calls directly. A
     * conditional branch has two successors, the taken side first. A tail call is a call. */
    uint32_t first_link;
    uint32_t successor_count, call_count;
    struct block_properties properties;
    uint8_t last_length;  /* of the last instruction */
    uint8_t ending;       /* its enum flow_kind; FLOW_INDIRECT_JUMP with successors is a switch */
    uint8_t scoring_side; /* enum side: the one that counts for cmp_const */
    uint8_t smashed_side; /* enum side: the one on which the stack protector fails */
};

struct graph {
    struct extent function;
    ARRAY(struct block) blocks; /* ascending */
    address_list links;         /* which may lead to other functions */
};

struct graph *graph_build(struct code *code, struct extent function);
void graph_destroy(struct graph *graph);

/* The block that holds `address`, or NULL. */
const struct block *graph_find(const struct graph *graph, uint64_t address);

static inline uint64_t graph_link(const struct graph *graph, const struct block *block,
                                  size_t index)
{
    return graph->links.items[block->first_link + index];
}

/* The place of `address` among the block's successors, or -1. */
int graph_successor_index(const struct graph *graph, const struct block *block, uint64_t address);

/* The address of the block's last instruction. */
static inline uint64_t block_last(const struct block *block)
{
    return block->start + block->size - block->last_length;
}

/* Whether leaving the block is an edge. If not, it has at most one successor. */
static inline bool block_branches(const struct block *block)
{
    return block->ending == FLOW_CONDITIONAL || block->ending == FLOW_INDIRECT_JUMP;
}
