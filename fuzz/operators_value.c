/* operators_value.c: changes to bits, bytes and binary integers. */
#include "fuzz/integer.h"
#include "fuzz/operators.h"

#define ADD_LIMIT 35

/* An integer in the draft. */
struct field {
    uint8_t *data;
    size_t width;
    bool big_endian;
};

static inline bool choose_field(struct draft *draft, size_t width, struct field *field)
{
    if (draft->size < width)
        return false;
    uint64_t random = rng_next(&draft->rng);
    size_t offset = draft_place(draft, width);
    /* Fields of binary formats tend to lie at even offsets. */
    if (width > 1 && !(random & 6))
        offset &= ~(size_t)1;
    *field = (struct field){draft->data + offset, width, random & 1};
    return true;
}

static inline size_t wide(struct draft *draft)
{
    return draft_below(draft, 8) ? 4 : 8;
}

bool mutate_flip_bit(struct draft *draft)
{
    size_t bit = draft_below(draft, draft->size * 8);
    draft->data[bit / 8] ^= 1 << bit % 8;
    return true;
}

bool mutate_flip_bits(struct draft *draft)
{
    uint64_t random = rng_next(&draft->rng);
    draft->data[draft_place(draft, 1)] ^= (random & 8 ? 15 : 3) << random % 8;
    return true;
}

bool mutate_invert(struct draft *draft)
{
    size_t width = (size_t)1 << draft_below(draft, 3);
    if (draft->text || draft->size < width)
        width = 1;
    uint8_t *data = draft->data + draft_place(draft, width);
    for (size_t i = 0; i < width; i++)
        data[i] ^= 0xff;
    return true;
}

bool mutate_random_byte(struct draft *draft)
{
    draft->data[draft_place(draft, 1)] ^= 1 + draft_below(draft, 255);
    return true;
}

bool mutate_step_byte(struct draft *draft)
{
    draft->data[draft_place(draft, 1)] += (rng_next(&draft->rng) & 2) - 1;
    return true;
}

static inline bool add(struct draft *draft, size_t width)
{
    struct field field;
    if (!choose_field(draft, width, &field))
        return false;
    uint64_t step = draft_below(draft, 2 * ADD_LIMIT) - ADD_LIMIT;
    step += (int64_t)step >= 0;
    integer_store(field.data, width, field.big_endian,
                  integer_load(field.data, width, field.big_endian) + step);
    return true;
}

bool mutate_add_8(struct draft *draft)
{
    return add(draft, 1);
}

bool mutate_add_16(struct draft *draft)
{
    return !draft->text && add(draft, 2);
}

bool mutate_add_wide(struct draft *draft)
{
    return !draft->text && add(draft, wide(draft));
}

uint64_t draft_boundary(struct draft *draft, size_t width)
{
    /* By the width that they need: 10 of one byte, 10 of two, 7 of four and 5 of eight. */
    static const int64_t values[] = {
        0,          0,         1,         -1,         16,         32,       64,        100,
        127,        -128,      -129,      128,        255,        256,      512,       1000,
        1024,       4096,      INT16_MAX, INT16_MIN,  -32769,     32768,    65535,     65536,
        0x40000000, INT32_MAX, INT32_MIN, 0x80000000, 0xffffffff, 1L << 32, INT64_MAX, INT64_MIN,
    };
    uint64_t random = rng_next(&draft->rng);
    if (random % 4 == 0) { /* near a power of two, or its negative */
        uint64_t near = ((uint64_t)1 << draft_below(draft, 8 * width)) + (random >> 8) % 3 - 1;
        return random & 12 ? near : -near;
    }
    size_t count = width == 1 ? 10 : width == 2 ? 20 : width == 4 ? 27 : COUNT_OF(values);
    return (uint64_t)values[draft_below(draft, count)];
}

static inline bool set_boundary(struct draft *draft, size_t width)
{
    struct field field;
    if (!choose_field(draft, width, &field))
        return false;
    integer_store(field.data, width, field.big_endian, draft_boundary(draft, width));
    return true;
}

bool mutate_boundary_8(struct draft *draft)
{
    return set_boundary(draft, 1);
}

bool mutate_boundary_16(struct draft *draft)
{
    return !draft->text && set_boundary(draft, 2);
}

bool mutate_boundary_wide(struct draft *draft)
{
    return !draft->text && set_boundary(draft, wide(draft));
}

/* Write what a count, a type code, a length or an offset into this input could be. */
bool mutate_length_field(struct draft *draft)
{
    struct field field;
    if (draft->text || !choose_field(draft, (size_t)1 << draft_below(draft, 3), &field))
        return false;
    size_t rest = draft->size - (size_t)(field.data - draft->data);
    const size_t limits[] = {8, 16, 40, draft->size + 1};
    size_t choice = draft_below(draft, COUNT_OF(limits) + 1);
    uint64_t value = choice < COUNT_OF(limits) ? draft_below(draft, limits[choice])
                                               : rest - draft_below(draft, field.width + 2);
    integer_store(field.data, field.width, field.big_endian, value);
    return true;
}
