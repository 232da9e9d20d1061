/* rules.h: SLIME's block properties for x86-64 instructions (docs/properties.md). */
#pragma once
#include "props/survey.h"

struct block_properties {
    uint32_t mem, func, global, global_assign;
};

static inline void block_properties_add(struct block_properties *sum, struct block_properties more)
{
    sum->mem += more.mem;
    sum->func += more.func;
    sum->global += more.global;
    sum->global_assign += more.global_assign;
}

/* A side of a conditional branch. */
enum side {
    SIDE_NONE,
    SIDE_TAKEN,
    SIDE_NEXT
};

/* Reads a block's instructions in order. Set the first two fields, and zero the rest for each
 * block; but keep `flags` where the block before falls into this one from a conditional branch. */
struct rules {
    struct code *code;
    const struct survey *survey;
    uint32_t global_gprs; /* a bit for each register that holds the address of a global */
    uint32_t canary_gprs; /* the same for the stack protector's value */
    enum rules_flags {
        RULES_OTHER,
        RULES_CONSTANT,
        RULES_CANARY
    } flags; /* what was compared */
};

/* What the next instruction adds to its block. */
struct block_properties rules_step(struct rules *rules, const struct instruction *instruction);

/* For a conditional branch: the side that scores for cmp_const, and the side on which the stack
 * protector fails. */
enum side rules_scoring_side(const struct rules *rules, const struct instruction *branch);
enum side rules_smashed_side(const struct rules *rules, const struct instruction *branch);
