/* operators_value.c: changes to bits, bytes and binary integers. */
#include "fuzz/mutate/integer.h"
#include "fuzz/mutate/operators.h"

#define ADD_LIMIT 35

/* An integer in the sketch. */
struct field {
    uint8_t *data;
    size_t width;
    bool big_endian;
};

static inline bool choose_field(struct sketch *sketch, size_t width, struct field *field)
{
    if (sketch->size < width)
        return false;
    uint64_t random = rng_next(&sketch->rng);
    size_t offset = sketch_place(sketch, width);
    /* Fields of binary formats tend to lie at even offsets. */
    if (width > 1 && !(random & 6))
        offset &= ~(size_t)1;
    *field = (struct field){sketch->data + offset, width, random & 1};
    return true;
}

static inline size_t wide(struct sketch *sketch)
{
    return sketch_below(sketch, 8) ? 4 : 8;
}

bool mutate_flip_bit(struct sketch *sketch)
{
    size_t bit = sketch_below(sketch, sketch->size * 8);
    sketch->data[bit / 8] ^= 1 << bit % 8;
    return true;
}

bool mutate_flip_bits(struct sketch *sketch)
{
    uint64_t random = rng_next(&sketch->rng);
    sketch->data[sketch_place(sketch, 1)] ^= (random & 8 ? 15 : 3) << random % 8;
    return true;
}

bool mutate_invert(struct sketch *sketch)
{
    size_t width = (size_t)1 << sketch_below(sketch, 3);
    if (sketch->text || sketch->size < width)
        width = 1;
    uint8_t *data = sketch->data + sketch_place(sketch, width);
    for (size_t i = 0; i < width; i++)
        data[i] ^= 0xff;
    return true;
}

bool mutate_random_byte(struct sketch *sketch)
{
    sketch->data[sketch_place(sketch, 1)] ^= 1 + sketch_below(sketch, 255);
    return true;
}

bool mutate_step_byte(struct sketch *sketch)
{
    sketch->data[sketch_place(sketch, 1)] += (rng_next(&sketch->rng) & 2) - 1;
    return true;
}

static inline bool add(struct sketch *sketch, size_t width)
{
    struct field field;
    if (!choose_field(sketch, width, &field))
        return false;
    uint64_t step = sketch_below(sketch, 2 * ADD_LIMIT) - ADD_LIMIT;
    step += (int64_t)step >= 0;
    integer_store(field.data, width, field.big_endian,
                  integer_load(field.data, width, field.big_endian) + step);
    return true;
}

bool mutate_add_8(struct sketch *sketch)
{
    return add(sketch, 1);
}

bool mutate_add_16(struct sketch *sketch)
{
    return !sketch->text && add(sketch, 2);
}

bool mutate_add_wide(struct sketch *sketch)
{
    return !sketch->text && add(sketch, wide(sketch));
}

uint64_t sketch_boundary(struct sketch *sketch, size_t width)
{
    /* By the width that they need: 10 of one byte, 10 of two, 7 of four and 5 of eight. */
    static const int64_t values[] = {
        0,          0,         1,         -1,         16,         32,       64,        100,
        127,        -128,      -129,      128,        255,        256,      512,       1000,
        1024,       4096,      INT16_MAX, INT16_MIN,  -32769,     32768,    65535,     65536,
        0x40000000, INT32_MAX, INT32_MIN, 0x80000000, 0xffffffff, 1L << 32, INT64_MAX, INT64_MIN,
    };
    uint64_t random = rng_next(&sketch->rng);
    if (random % 4 == 0) { /* near a power of two, or its negative */
        uint64_t near = ((uint64_t)1 << sketch_below(sketch, 8 * width)) + (random >> 8) % 3 - 1;
        return random & 12 ? near : -near;
    }
    size_t count = width == 1 ? 10 : width == 2 ? 20 : width == 4 ? 27 : COUNT_OF(values);
    return (uint64_t)values[sketch_below(sketch, count)];
}

static inline bool set_boundary(struct sketch *sketch, size_t width)
{
    struct field field;
    if (!choose_field(sketch, width, &field))
        return false;
    integer_store(field.data, width, field.big_endian, sketch_boundary(sketch, width));
    return true;
}

bool mutate_boundary_8(struct sketch *sketch)
{
    return set_boundary(sketch, 1);
}

bool mutate_boundary_16(struct sketch *sketch)
{
    return !sketch->text && set_boundary(sketch, 2);
}

bool mutate_boundary_wide(struct sketch *sketch)
{
    return !sketch->text && set_boundary(sketch, wide(sketch));
}

/* Write what a count, a type code, a length or an offset into this input could be. */
bool mutate_length_field(struct sketch *sketch)
{
    struct field field;
    if (sketch->text || !choose_field(sketch, (size_t)1 << sketch_below(sketch, 3), &field))
        return false;
    size_t rest = sketch->size - (size_t)(field.data - sketch->data);
    const size_t limits[] = {8, 16, 40, sketch->size + 1};
    size_t choice = sketch_below(sketch, COUNT_OF(limits) + 1);
    uint64_t value = choice < COUNT_OF(limits) ? sketch_below(sketch, limits[choice])
                                               : rest - sketch_below(sketch, field.width + 2);
    integer_store(field.data, field.width, field.big_endian, value);
    return true;
}
