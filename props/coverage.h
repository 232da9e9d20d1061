/* coverage.h: sums up what is covered by module and function, and finds where fuzzing is stuck. */
#pragma once
#include "props/covered.h"

struct coverage_count {
    uint64_t covered, total;
    uint64_t only; /* covered, and not by the other inputs */
};

/* From 0 to 1. */
static inline double coverage_share(struct coverage_count count)
{
    return count.total ? (double)count.covered / (double)count.total : 0;
}

struct function_coverage {
    struct extent extent;
    bool reached;
    bool only; /* reached, and not by the other inputs */
    /* Zero unless it was reached. Only those are disassembled, so that the cost follows the
     * coverage and not the size of the program. */
    struct coverage_count blocks;
    struct coverage_count branches; /* the sides of conditional branches: two for each */
};

struct module_coverage {
    const struct module *module;
    bool idle; /* a library that nothing has called: only its constructors and destructors ran */
    struct coverage_count bytes, functions;
    struct coverage_count blocks, branches; /* of the functions that were reached */
    ARRAY(struct function_coverage) list;   /* all functions, ascending */
};

/* A conditional branch that inputs have only ever taken one way. Stack protector checks are left
 * out. */
struct stuck_branch {
    location branch;
    uint64_t context;       /* the start of its block */
    uint64_t function;      /* its address */
    uint64_t missed;        /* the destination that no input reached from here */
    uint64_t inputs;        /* how many take the other side */
    uint32_t blocks_behind; /* uncovered blocks of the function that the missed side leads to */
};

struct coverage {
    const struct covered *covered, *other;
    ARRAY(struct module_coverage) modules; /* those with an edge, the most covered first */
    ARRAY(struct stuck_branch) stuck;      /* most blocks behind first */
};

/* `other` is what `covered` is compared with, in the same program, and may be empty. Both are
 * borrowed. */
struct coverage coverage_compute(const struct covered *covered, const struct covered *other);
void coverage_free(struct coverage *coverage);

/* Leave out the idle modules, of which a large program has hundreds. Returns their names as one
 * text, which the caller frees, or NULL. */
char *coverage_drop_idle(struct coverage *coverage);

/* The branch and the few instructions before it, one "address  instruction" a line. The caller
 * frees it. */
char *coverage_disassemble(const struct program *program, const struct stuck_branch *stuck);
