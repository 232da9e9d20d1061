/* operators_block.c: changes that move, add and remove runs of bytes. */
#include "fuzz/mutate/operators.h"

/* From 1 to `limit`, which is not 0. Long blocks are rare, since they make every later run slow. */
static size_t block_length(struct sketch *sketch, size_t limit)
{
    unsigned roll = rng_next(&sketch->rng) % 1024;
    size_t scale = roll < 400 ? 8 : roll < 800 ? 32 : roll < 980 ? 128 : roll < 1023 ? 1500 : 32768;
    return 1 + sketch_below(sketch, MIN(MIN(scale, sketch->block_limit), limit));
}

static struct bytes block_of(struct sketch *sketch, struct bytes source, size_t limit)
{
    size_t length = block_length(sketch, MIN(source.size, limit));
    return (struct bytes){source.data + sketch_below(sketch, source.size - length + 1), length};
}

static uint8_t fill_byte(struct sketch *sketch)
{
    uint64_t random = rng_next(&sketch->rng);
    if (random & 1 || (sketch->text && random & 2))
        return sketch->data[sketch_below(sketch, sketch->size)];
    return random & 12 ? (uint8_t)(random >> 8) : 0;
}

/* The end is the place where an insertion disturbs the least, so it is chosen more often. */
static size_t insertion_point(struct sketch *sketch)
{
    return sketch_below(sketch, 9) ? sketch_place(sketch, 0) : sketch->size;
}

static bool insert(struct sketch *sketch, struct bytes content)
{
    return sketch_replace(sketch, insertion_point(sketch), 0, content);
}

static bool overwrite(struct sketch *sketch, struct bytes content)
{
    return content.size && content.size <= sketch->size &&
           memmove(sketch->data + sketch_place(sketch, content.size), content.data, content.size);
}

bool mutate_delete(struct sketch *sketch)
{
    size_t length = block_length(sketch, sketch->size);
    size_t offset = sketch_below(sketch, 8) ? sketch_place(sketch, length) : sketch->size - length;
    return sketch_resize(sketch, offset, length, 0);
}

bool mutate_delete_byte(struct sketch *sketch)
{
    return sketch_resize(sketch, sketch_place(sketch, 1), 1, 0);
}

bool mutate_insert_byte(struct sketch *sketch)
{
    uint8_t byte = fill_byte(sketch);
    return insert(sketch, (struct bytes){&byte, 1});
}

bool mutate_insert_copy(struct sketch *sketch)
{
    return sketch->seed.size && insert(sketch, block_of(sketch, sketch->seed, SIZE_MAX));
}

bool mutate_insert_fill(struct sketch *sketch)
{
    uint8_t byte = fill_byte(sketch);
    size_t length = block_length(sketch, SIZE_MAX);
    uint8_t *place = sketch_resize(sketch, insertion_point(sketch), 0, length);
    return place && memset(place, byte, length);
}

bool mutate_overwrite_copy(struct sketch *sketch)
{
    struct bytes whole = {sketch->data, sketch->size};
    return sketch->size > 1 && overwrite(sketch, block_of(sketch, whole, sketch->size / 2));
}

bool mutate_overwrite_fill(struct sketch *sketch)
{
    uint8_t byte = fill_byte(sketch);
    size_t length = block_length(sketch, sketch->size / 4 + 1);
    return memset(sketch->data + sketch_place(sketch, length), byte, length);
}

bool mutate_swap(struct sketch *sketch)
{
    size_t limit = (size_t)1 << sketch_below(sketch, 5);
    size_t length = 1 + sketch_below(sketch, MIN(sketch->size, limit));
    uint8_t *first = sketch->data + sketch_place(sketch, length);
    uint8_t *second = sketch->data + sketch_below(sketch, sketch->size - length + 1);
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = first[i];
        first[i] = second[i];
        second[i] = byte;
    }
    return first != second;
}

/* Repeat a piece where it stands: more records, longer names, deeper nesting. */
bool mutate_repeat(struct sketch *sketch)
{
    size_t length = block_length(sketch, MIN(sketch->size, 128));
    size_t offset = sketch_place(sketch, length);
    size_t copies = 1;
    if (!sketch_below(sketch, 3))
        copies += block_length(sketch, SIZE_MAX) * 2 / length;
    uint8_t *place = sketch_resize(sketch, offset + length, 0, copies * length);
    for (size_t i = 0; place && i < copies; i++)
        memcpy(place + i * length, place - length, length);
    return place;
}

bool mutate_insert_token(struct sketch *sketch)
{
    return insert(sketch, dictionary_pick(sketch->dictionary, &sketch->rng));
}

bool mutate_overwrite_token(struct sketch *sketch)
{
    return overwrite(sketch, dictionary_pick(sketch->dictionary, &sketch->rng));
}

bool mutate_splice_insert(struct sketch *sketch)
{
    return sketch->donor.size && insert(sketch, block_of(sketch, sketch->donor, SIZE_MAX));
}

bool mutate_splice_overwrite(struct sketch *sketch)
{
    if (!sketch->donor.size)
        return false;
    struct bytes block = block_of(sketch, sketch->donor, sketch->size);
    size_t offset = (size_t)(block.data - sketch->donor.data);
    /* Seeds are related, so a block often means the most at its own offset. */
    if (offset + block.size <= sketch->size && sketch_below(sketch, 2) &&
        memcmp(sketch->data + offset, block.data, block.size) != 0)
        return memcpy(sketch->data + offset, block.data, block.size);
    return overwrite(sketch, block);
}

/* AFL's splice: our head and the donor's tail. */
bool mutate_splice_tail(struct sketch *sketch)
{
    struct bytes donor = sketch->donor;
    if (!donor.size)
        return false;
    bool aligned = !sketch->text || sketch_below(sketch, 2);
    size_t from = sketch_below(sketch, aligned ? MIN(donor.size, sketch->size + 1) : donor.size);
    size_t cut = aligned ? from : sketch_place(sketch, 0);
    size_t length = MIN(donor.size - from, 2 * sketch->size + 64);
    return sketch_replace(sketch, cut, sketch->size - cut,
                          (struct bytes){donor.data + from, length});
}
