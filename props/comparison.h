/* comparison.h: the operands of one comparison that a run made. Freestanding. */
#pragma once
#include "util/base.h"

#define COMPARISON_BYTES 32

enum comparison_kind {
    /* cmp, sub or xor, or the subtraction before a range check. `size` is 1, 2, 4 or 8, and the
     * operands are little-endian. */
    COMPARISON_INTEGER,
    /* The same for the bound check of a jump table: `left` is the index, `right` the last case. */
    COMPARISON_SWITCH,
    /* What the first two pointers among a call's arguments point to (any call: memcmp, strcmp or
     * the target's own), or the operands of a vector or string compare. `size` is at most
     * COMPARISON_BYTES; what lay past the end of readable memory is zero. */
    COMPARISON_MEMORY,
};

struct comparison {
    uint64_t site; /* the instruction, as a location (props/program.h) */
    uint16_t hit;  /* how many times this run passed the site before */
    uint8_t kind;
    uint8_t size;
    uint8_t constant; /* nonzero: `right` is an immediate */
    /* Memory that agrees in all these bytes gets another record, of the bytes that follow. This
     * counts the records before it, which have the same site and hit. */
    uint8_t part;
    uint8_t left[COMPARISON_BYTES], right[COMPARISON_BYTES];
};

/* A borrowed list of them, in the order they ran. */
struct comparisons {
    const struct comparison *items;
    size_t count;
};
