#include "fuzz/mutate/operators_value.h"

#include "fuzz/mutate/integer.h"

#define ADD_LIMIT 35

/* An integer in the mutant. */
struct field {
    uint8_t *data;
    size_t width;
    bool big_endian;
};

static inline bool choose_field(struct editor *editor, size_t width, struct field *field)
{
    if (editor->size < width)
        return false;
    uint64_t random = rng_next(&editor->rng);
    size_t offset = editor_place(editor, width);
    /* Fields of binary formats tend to lie at even offsets. */
    if (width > 1 && !(random & 6))
        offset &= ~(size_t)1;
    *field = (struct field){editor->data + offset, width, random & 1};
    return true;
}

static inline size_t wide(struct editor *editor)
{
    return editor_below(editor, 8) ? 4 : 8;
}

bool mutate_flip_bit(struct editor *editor)
{
    size_t bit = editor_below(editor, editor->size * 8);
    editor->data[bit / 8] ^= 1 << bit % 8;
    return true;
}

bool mutate_flip_bits(struct editor *editor)
{
    uint64_t random = rng_next(&editor->rng);
    editor->data[editor_place(editor, 1)] ^= (random & 8 ? 15 : 3) << random % 8;
    return true;
}

bool mutate_invert(struct editor *editor)
{
    size_t width = (size_t)1 << editor_below(editor, 3);
    if (editor->text || editor->size < width)
        width = 1;
    uint8_t *data = editor->data + editor_place(editor, width);
    for (size_t i = 0; i < width; i++)
        data[i] ^= 0xff;
    return true;
}

bool mutate_random_byte(struct editor *editor)
{
    editor->data[editor_place(editor, 1)] ^= 1 + editor_below(editor, 255);
    return true;
}

bool mutate_step_byte(struct editor *editor)
{
    int step = rng_next(&editor->rng) & 2 ? 1 : -1;
    editor->data[editor_place(editor, 1)] += step;
    return true;
}

static inline bool add(struct editor *editor, size_t width)
{
    struct field field;
    if (!choose_field(editor, width, &field))
        return false;
    uint64_t step = editor_below(editor, 2 * ADD_LIMIT) - ADD_LIMIT;
    if ((int64_t)step >= 0)
        step++; /* so that it is never 0 */
    integer_store(field.data, width, field.big_endian,
                  integer_load(field.data, width, field.big_endian) + step);
    return true;
}

bool mutate_add_8(struct editor *editor)
{
    return add(editor, 1);
}

bool mutate_add_16(struct editor *editor)
{
    return !editor->text && add(editor, 2);
}

bool mutate_add_wide(struct editor *editor)
{
    return !editor->text && add(editor, wide(editor));
}

uint64_t boundary_value(struct editor *editor, size_t width)
{
    /* By the width that they need: 10 of one byte, 10 of two, 7 of four and 5 of eight. */
    static const int64_t values[] = {
        0,          0,         1,         -1,         16,         32,       64,        100,
        127,        -128,      -129,      128,        255,        256,      512,       1000,
        1024,       4096,      INT16_MAX, INT16_MIN,  -32769,     32768,    65535,     65536,
        0x40000000, INT32_MAX, INT32_MIN, 0x80000000, 0xffffffff, 1L << 32, INT64_MAX, INT64_MIN,
    };
    uint64_t random = rng_next(&editor->rng);
    if (random % 4 == 0) { /* near a power of two, or its negative */
        uint64_t near = ((uint64_t)1 << editor_below(editor, 8 * width)) + (random >> 8) % 3 - 1;
        return random & 12 ? near : -near;
    }
    size_t count = width == 1 ? 10 : width == 2 ? 20 : width == 4 ? 27 : COUNT_OF(values);
    return (uint64_t)values[editor_below(editor, count)];
}

static inline bool set_boundary(struct editor *editor, size_t width)
{
    struct field field;
    if (!choose_field(editor, width, &field))
        return false;
    integer_store(field.data, width, field.big_endian, boundary_value(editor, width));
    return true;
}

bool mutate_boundary_8(struct editor *editor)
{
    return set_boundary(editor, 1);
}

bool mutate_boundary_16(struct editor *editor)
{
    return !editor->text && set_boundary(editor, 2);
}

bool mutate_boundary_wide(struct editor *editor)
{
    return !editor->text && set_boundary(editor, wide(editor));
}

/* Write what a count, a type code, a length or an offset into this input could be. */
bool mutate_length_field(struct editor *editor)
{
    struct field field;
    if (editor->text || !choose_field(editor, (size_t)1 << editor_below(editor, 3), &field))
        return false;
    size_t rest = editor->size - (size_t)(field.data - editor->data);
    const size_t limits[] = {8, 16, 40, editor->size + 1};
    size_t choice = editor_below(editor, COUNT_OF(limits) + 1);
    uint64_t value = choice < COUNT_OF(limits) ? editor_below(editor, limits[choice])
                                               : rest - editor_below(editor, field.width + 2);
    integer_store(field.data, field.width, field.big_endian, value);
    return true;
}
