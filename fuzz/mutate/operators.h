/* operators.h: the single changes that havoc stacks. */
#pragma once
#include <string.h>

#include "fuzz/mutate/dictionary.h"

/* A mutant in the making. */
struct sketch {
    uint8_t *data;
    size_t size, capacity; /* the size is never 0 */
    size_t block_limit;
    size_t centre, reach; /* changes stay this near to that offset; 0 lets them go anywhere */
    bool text;            /* the seed is mostly printable */
    struct bytes seed;    /* as it was before any change */
    struct bytes donor;   /* another seed, or the same one */
    const struct dictionary *dictionary;
    struct rng rng;
};

/* Returns false, having changed nothing, if it does not apply to this sketch. */
typedef bool mutation_operator(struct sketch *sketch);

/* operators_value.c: these keep the size. */
mutation_operator mutate_flip_bit, mutate_flip_bits, mutate_invert, mutate_random_byte,
    mutate_step_byte, mutate_add_8, mutate_add_16, mutate_add_wide, mutate_boundary_8,
    mutate_boundary_16, mutate_boundary_wide, mutate_length_field;

/* operators_block.c */
mutation_operator mutate_delete, mutate_delete_byte, mutate_insert_byte, mutate_insert_copy,
    mutate_insert_fill, mutate_overwrite_copy, mutate_overwrite_fill, mutate_swap, mutate_repeat,
    mutate_insert_token, mutate_overwrite_token, mutate_splice_insert, mutate_splice_overwrite,
    mutate_splice_tail;

/* operators_text.c */
mutation_operator mutate_number, mutate_character, mutate_replace_word, mutate_delete_phrase,
    mutate_insert_phrase, mutate_replace_phrase;

static inline size_t sketch_below(struct sketch *sketch, size_t limit)
{
    return rng_below(&sketch->rng, limit);
}

/* Where to put something that takes `length` bytes, at most the sketch's size. */
static inline size_t sketch_place(struct sketch *sketch, size_t length)
{
    size_t last = sketch->size - length;
    if (!sketch->reach)
        return sketch_below(sketch, last + 1);
    size_t centre = MIN(sketch->centre, last), first = centre - MIN(centre, sketch->reach / 2);
    return first + sketch_below(sketch, MIN(centre + sketch->reach, last) - first + 1);
}

/* Turn the `old_length` bytes at `offset` into `new_length` bytes for the caller to fill. Returns
 * them, or NULL if the sketch would be empty or too large. */
static inline uint8_t *sketch_resize(struct sketch *sketch, size_t offset, size_t old_length,
                                     size_t new_length)
{
    size_t size = sketch->size - old_length + new_length;
    if (!size || size > sketch->capacity)
        return NULL;
    uint8_t *place = sketch->data + offset;
    memmove(place + new_length, place + old_length, sketch->size - offset - old_length);
    sketch->size = size;
    return place;
}

/* Put `content`, which is not empty and lies outside the sketch, in place of those bytes. */
static inline bool sketch_replace(struct sketch *sketch, size_t offset, size_t old_length,
                                  struct bytes content)
{
    uint8_t *place = content.size ? sketch_resize(sketch, offset, old_length, content.size) : NULL;
    return place && memcpy(place, content.data, content.size);
}

/* A value at or next to one where integer code tends to go wrong, for that many bytes. */
uint64_t sketch_boundary(struct sketch *sketch, size_t width);
