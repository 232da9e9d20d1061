#include "fuzz/mutate/operators_block.h"

/* From 1 to `limit`, which is not 0. Long blocks are rare, since they make every later run slow. */
static size_t block_length(struct editor *editor, size_t limit)
{
    unsigned roll = rng_next(&editor->rng) % 1024;
    size_t scale = roll < 400 ? 8 : roll < 800 ? 32 : roll < 980 ? 128 : roll < 1023 ? 1500 : 32768;
    return 1 + editor_below(editor, MIN(MIN(scale, editor->block_limit), limit));
}

static struct bytes block_of(struct editor *editor, struct bytes source, size_t limit)
{
    size_t length = block_length(editor, MIN(source.size, limit));
    return (struct bytes){source.data + editor_below(editor, source.size - length + 1), length};
}

static uint8_t fill_byte(struct editor *editor)
{
    uint64_t random = rng_next(&editor->rng);
    if (random & 1 || (editor->text && random & 2))
        return editor->data[editor_below(editor, editor->size)];
    return random & 12 ? (uint8_t)(random >> 8) : 0;
}

/* The end is the place where an insertion disturbs the least, so it is chosen more often. */
static size_t insertion_point(struct editor *editor)
{
    return editor_below(editor, 9) ? editor_place(editor, 0) : editor->size;
}

static bool insert(struct editor *editor, struct bytes content)
{
    return editor_replace(editor, insertion_point(editor), 0, content);
}

static bool overwrite(struct editor *editor, struct bytes content)
{
    if (!content.size || content.size > editor->size)
        return false;
    memmove(editor->data + editor_place(editor, content.size), content.data, content.size);
    return true;
}

bool mutate_delete(struct editor *editor)
{
    size_t length = block_length(editor, editor->size);
    size_t offset = editor_below(editor, 8) ? editor_place(editor, length) : editor->size - length;
    return editor_resize(editor, offset, length, 0);
}

bool mutate_delete_byte(struct editor *editor)
{
    return editor_resize(editor, editor_place(editor, 1), 1, 0);
}

bool mutate_insert_byte(struct editor *editor)
{
    uint8_t byte = fill_byte(editor);
    return insert(editor, (struct bytes){&byte, 1});
}

bool mutate_insert_copy(struct editor *editor)
{
    return editor->seed.size && insert(editor, block_of(editor, editor->seed, SIZE_MAX));
}

bool mutate_insert_fill(struct editor *editor)
{
    uint8_t byte = fill_byte(editor);
    size_t length = block_length(editor, SIZE_MAX);
    uint8_t *place = editor_resize(editor, insertion_point(editor), 0, length);
    if (place)
        memset(place, byte, length);
    return place != NULL;
}

bool mutate_overwrite_copy(struct editor *editor)
{
    struct bytes whole = {editor->data, editor->size};
    return editor->size > 1 && overwrite(editor, block_of(editor, whole, editor->size / 2));
}

bool mutate_overwrite_fill(struct editor *editor)
{
    uint8_t byte = fill_byte(editor);
    size_t length = block_length(editor, editor->size / 4 + 1);
    memset(editor->data + editor_place(editor, length), byte, length);
    return true;
}

bool mutate_swap(struct editor *editor)
{
    size_t limit = (size_t)1 << editor_below(editor, 5);
    size_t length = 1 + editor_below(editor, MIN(editor->size, limit));
    uint8_t *first = editor->data + editor_place(editor, length);
    uint8_t *second = editor->data + editor_below(editor, editor->size - length + 1);
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = first[i];
        first[i] = second[i];
        second[i] = byte;
    }
    return first != second;
}

/* Repeat a piece where it stands: more records, longer names, deeper nesting. */
bool mutate_repeat(struct editor *editor)
{
    size_t length = block_length(editor, MIN(editor->size, 128));
    size_t offset = editor_place(editor, length);
    size_t copies = 1;
    if (!editor_below(editor, 3))
        copies += block_length(editor, SIZE_MAX) * 2 / length;
    uint8_t *place = editor_resize(editor, offset + length, 0, copies * length);
    for (size_t i = 0; place && i < copies; i++)
        memcpy(place + i * length, place - length, length);
    return place;
}

bool mutate_insert_token(struct editor *editor)
{
    return insert(editor, dictionary_pick(editor->dictionary, &editor->rng));
}

bool mutate_overwrite_token(struct editor *editor)
{
    return overwrite(editor, dictionary_pick(editor->dictionary, &editor->rng));
}

bool mutate_splice_insert(struct editor *editor)
{
    return editor->donor.size && insert(editor, block_of(editor, editor->donor, SIZE_MAX));
}

bool mutate_splice_overwrite(struct editor *editor)
{
    if (!editor->donor.size)
        return false;
    struct bytes block = block_of(editor, editor->donor, editor->size);
    size_t offset = (size_t)(block.data - editor->donor.data);
    /* Seeds are related, so a block often means the most at its own offset. */
    if (offset + block.size <= editor->size && editor_below(editor, 2) &&
        memcmp(editor->data + offset, block.data, block.size) != 0) {
        memcpy(editor->data + offset, block.data, block.size);
        return true;
    }
    return overwrite(editor, block);
}

/* AFL's splice: our head and the donor's tail. */
bool mutate_splice_tail(struct editor *editor)
{
    struct bytes donor = editor->donor;
    if (!donor.size)
        return false;
    bool aligned = !editor->text || editor_below(editor, 2);
    size_t from = editor_below(editor, aligned ? MIN(donor.size, editor->size + 1) : donor.size);
    size_t cut = aligned ? from : editor_place(editor, 0);
    size_t length = MIN(donor.size - from, 2 * editor->size + 64);
    return editor_replace(editor, cut, editor->size - cut,
                          (struct bytes){donor.data + from, length});
}
