/* coverage.h: what a campaign's edges cover, by module and function, and where it is stuck. */
#pragma once
#include "props/program.h"
#include "util/array.h"

struct coverage_count {
    uint32_t covered, total;
};

struct function_coverage {
    uint64_t address;
    const char *name; /* as the symbol table has it, or NULL; lasts as long as the program */
    struct coverage_count blocks;
    struct coverage_count branches; /* the sides of conditional branches: two for each */
};

struct module_coverage {
    const struct module *module;
    uint64_t code_bytes;         /* in all of its functions */
    uint64_t reached_code_bytes; /* in those that were reached */
    uint32_t function_count;     /* reached or not */
    /* Sums over the functions that were reached. Only those are disassembled, so that the cost
     * follows the coverage and not the size of the program. */
    struct coverage_count blocks, branches;
    ARRAY(struct function_coverage) functions; /* those reached, ascending */
};

/* A conditional branch that has only ever gone one way. Stack protector checks are left out. */
struct stuck_branch {
    location branch;
    uint64_t context;          /* the start of its block */
    uint64_t function;         /* its address */
    const char *function_name; /* or NULL */
    uint64_t missed;           /* the destination that no input reached from here */
    uint32_t inputs;           /* how many take the other side */
    uint32_t blocks_behind;    /* uncovered blocks of the function that the missed side leads to */
};

/* A zeroed struct is empty. */
struct coverage {
    ARRAY(struct module_coverage) modules; /* those with an edge, in the program's order */
    ARRAY(struct stuck_branch) stuck;      /* most blocks behind first */
};

/* Fill an empty `coverage`. `inputs` has program_edge_count() numbers: for each edge id, how many
 * inputs take it. Edges that do not fit the code, as after a rebuild, are ignored. */
void coverage_compute(struct coverage *coverage, struct program *program, const uint32_t *inputs);
void coverage_free(struct coverage *coverage);

/* The branch and the few instructions before it, one "address  instruction" a line. The caller
 * frees it. */
char *coverage_disassemble(struct program *program, const struct stuck_branch *stuck);
