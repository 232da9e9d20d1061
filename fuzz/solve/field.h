/* field.h: finds where an input holds an operand of a comparison, and how to put another there. */
#pragma once
#include "props/comparison.h"

#define PATCH_LIMIT 40

/* An input, and its coloured twin: one of the same size that takes the same path, with as many
 * bytes changed as could be. The twin may be the input itself. */
struct sample {
    struct bytes input;
    const uint8_t *coloured;
};

/* A comparison read one way round: the input may hold `have`, and should hold `want`. */
struct goal {
    const struct comparison *record; /* from the input's run */
    const struct comparison *twin;   /* the same pass of that site in the twin's, or `record` */
    bool swapped;                    /* `have` is the right operand */
};

static inline const uint8_t *operand_have(const struct comparison *record, bool swapped)
{
    return swapped ? record->right : record->left;
}

static inline const uint8_t *operand_want(const struct comparison *record, bool swapped)
{
    return operand_have(record, !swapped);
}

/* For integers. */
uint64_t goal_have(const struct goal *goal);
uint64_t goal_want(const struct goal *goal);

/* Whether it lies where Linux puts libraries, stacks and position-independent programs. */
static inline bool field_is_address(uint64_t value)
{
    return value >> 46 == 1;
}

/* Whether colouring changed that operand, which shows that it depends on the input. */
bool goal_have_varies(const struct goal *goal);
bool goal_want_varies(const struct goal *goal);

/* The wanted bytes of a memory comparison, up to their first NUL. */
struct bytes goal_wanted_string(const struct goal *goal);

enum encoding {
    ENCODING_LITTLE,
    ENCODING_BIG,
    ENCODING_DECIMAL,
    ENCODING_HEX,
    ENCODING_BYTES, /* for memory comparisons; the length is how far they agree */
};

struct field {
    size_t offset, length;
    enum encoding encoding;
    uint64_t addend, flipped; /* operand = (field + addend) ^ flipped */
    bool needs_sign;          /* it is decimal, and its sign parts it from what comes before */
};

/* Write up to `limit` places that hold the goal's operand, the likeliest first, and return how
 * many. Among equals, those from offset `hint` on come first. */
size_t field_locate(const struct sample *sample, const struct goal *goal, size_t hint,
                    struct field *fields, size_t limit);

/* The same for an integer that was added to or XORed with a constant on its way from the input.
 * Only colouring can reveal those, and the search is slower. */
size_t field_locate_shifted(const struct sample *sample, const struct goal *goal,
                            struct field *fields, size_t limit);

/* Puts `size` bytes in the place of `old_length`, either of which may be 0. */
struct patch {
    size_t offset, old_length, size;
    uint8_t data[PATCH_LIMIT];
};

/* Make the patch that turns an integer operand of `size` bytes into `value`, unless the field
 * cannot hold that. */
bool field_patch_integer(const struct field *field, size_t size, uint64_t value,
                         struct patch *patch);

/* The patch that writes `content` at `offset` in an input of that size, which may grow by it. */
struct patch patch_overwrite(size_t input_size, size_t offset, struct bytes content);

/* Patch the `size` bytes at `data`, which has room for PATCH_LIMIT more. Returns the new size. */
size_t patch_apply(const struct patch *patch, uint8_t *data, size_t size);
