/* editor.h: holds a mutant while havoc stacks changes on it, and chooses their places. */
#pragma once
#include <string.h>

#include "fuzz/mutate/dictionary.h"

struct editor {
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

/* Returns false, having changed nothing, if it does not apply to this mutant. */
typedef bool mutation_operator(struct editor *editor);

static inline size_t editor_below(struct editor *editor, size_t limit)
{
    return rng_below(&editor->rng, limit);
}

/* Where to put something that takes `length` bytes, at most the mutant's size. */
static inline size_t editor_place(struct editor *editor, size_t length)
{
    size_t last = editor->size - length;
    if (!editor->reach)
        return editor_below(editor, last + 1);
    size_t centre = MIN(editor->centre, last), first = centre - MIN(centre, editor->reach / 2);
    return first + editor_below(editor, MIN(centre + editor->reach, last) - first + 1);
}

/* Turn the `old_length` bytes at `offset` into `new_length` bytes for the caller to fill. Returns
 * them, or NULL if the mutant would be empty or too large. */
static inline uint8_t *editor_resize(struct editor *editor, size_t offset, size_t old_length,
                                     size_t new_length)
{
    size_t size = editor->size - old_length + new_length;
    if (!size || size > editor->capacity)
        return NULL;
    uint8_t *place = editor->data + offset;
    memmove(place + new_length, place + old_length, editor->size - offset - old_length);
    editor->size = size;
    return place;
}

/* Put `content`, which is not empty and lies outside the mutant, in place of those bytes. */
static inline bool editor_replace(struct editor *editor, size_t offset, size_t old_length,
                                  struct bytes content)
{
    uint8_t *place = content.size ? editor_resize(editor, offset, old_length, content.size) : NULL;
    if (place)
        memcpy(place, content.data, content.size);
    return place != NULL;
}
