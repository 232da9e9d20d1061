/* operators_block.c: changes that move, add and remove runs of bytes. */
#include "fuzz/operators.h"

/* From 1 to `limit`, which is not 0. Long blocks are rare, since they make every later run slow. */
static size_t block_length(struct draft *draft, size_t limit)
{
    unsigned roll = rng_next(&draft->rng) % 1024;
    size_t scale = roll < 400 ? 8 : roll < 800 ? 32 : roll < 980 ? 128 : roll < 1023 ? 1500 : 32768;
    return 1 + draft_below(draft, MIN(MIN(scale, draft->block_limit), limit));
}

static struct bytes block_of(struct draft *draft, struct bytes source, size_t limit)
{
    size_t length = block_length(draft, MIN(source.size, limit));
    return (struct bytes){source.data + draft_below(draft, source.size - length + 1), length};
}

static uint8_t fill_byte(struct draft *draft)
{
    uint64_t random = rng_next(&draft->rng);
    if (random & 1 || (draft->text && random & 2))
        return draft->data[draft_place(draft, 1)];
    return random & 12 ? (uint8_t)(random >> 8) : 0;
}

/* The end is the place where an insertion disturbs the least, so it is chosen more often. */
static size_t insertion_point(struct draft *draft)
{
    size_t offset = draft_below(draft, draft->size + 1 + draft->size / 8);
    return MIN(offset, draft->size);
}

static bool insert(struct draft *draft, struct bytes content)
{
    return draft_replace(draft, insertion_point(draft), 0, content);
}

static bool overwrite(struct draft *draft, struct bytes content)
{
    return content.size && content.size <= draft->size &&
           memmove(draft->data + draft_place(draft, content.size), content.data, content.size);
}

bool mutate_delete(struct draft *draft)
{
    size_t length = block_length(draft, draft->size);
    size_t offset = draft_below(draft, 8) ? draft_place(draft, length) : draft->size - length;
    return draft_resize(draft, offset, length, 0);
}

bool mutate_delete_byte(struct draft *draft)
{
    return draft_resize(draft, draft_place(draft, 1), 1, 0);
}

bool mutate_insert_byte(struct draft *draft)
{
    uint8_t byte = fill_byte(draft);
    return insert(draft, (struct bytes){&byte, 1});
}

bool mutate_insert_copy(struct draft *draft)
{
    return draft->seed.size && insert(draft, block_of(draft, draft->seed, SIZE_MAX));
}

bool mutate_insert_fill(struct draft *draft)
{
    uint8_t byte = fill_byte(draft);
    size_t length = block_length(draft, SIZE_MAX);
    uint8_t *place = draft_resize(draft, insertion_point(draft), 0, length);
    return place && memset(place, byte, length);
}

bool mutate_overwrite_copy(struct draft *draft)
{
    struct bytes whole = {draft->data, draft->size};
    return draft->size > 1 && overwrite(draft, block_of(draft, whole, draft->size / 2));
}

bool mutate_overwrite_fill(struct draft *draft)
{
    uint8_t byte = fill_byte(draft);
    size_t length = block_length(draft, draft->size / 4 + 1);
    return memset(draft->data + draft_place(draft, length), byte, length);
}

bool mutate_swap(struct draft *draft)
{
    size_t length = 1 + draft_below(draft, MIN(draft->size, (size_t)1 << draft_below(draft, 5)));
    uint8_t *first = draft->data + draft_place(draft, length);
    uint8_t *second = draft->data + draft_place(draft, length);
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = first[i];
        first[i] = second[i];
        second[i] = byte;
    }
    return first != second;
}

/* Repeat a piece where it stands: more records, longer names, deeper nesting. */
bool mutate_repeat(struct draft *draft)
{
    size_t length = block_length(draft, MIN(draft->size, 128));
    size_t offset = draft_place(draft, length);
    size_t copies = 1;
    if (!draft_below(draft, 3))
        copies += block_length(draft, SIZE_MAX) * 2 / length;
    uint8_t *place = draft_resize(draft, offset + length, 0, copies * length);
    for (size_t i = 0; place && i < copies; i++)
        memcpy(place + i * length, place - length, length);
    return place;
}

bool mutate_insert_token(struct draft *draft)
{
    return insert(draft, dictionary_pick(draft->dictionary, &draft->rng));
}

bool mutate_overwrite_token(struct draft *draft)
{
    return overwrite(draft, dictionary_pick(draft->dictionary, &draft->rng));
}

bool mutate_splice_insert(struct draft *draft)
{
    return draft->donor.size && insert(draft, block_of(draft, draft->donor, SIZE_MAX));
}

bool mutate_splice_overwrite(struct draft *draft)
{
    if (!draft->donor.size)
        return false;
    struct bytes block = block_of(draft, draft->donor, draft->size);
    size_t offset = (size_t)(block.data - draft->donor.data);
    /* Seeds are related, so a block often means the most at its own offset. */
    if (offset + block.size <= draft->size && draft_below(draft, 2) &&
        memcmp(draft->data + offset, block.data, block.size) != 0)
        return memcpy(draft->data + offset, block.data, block.size);
    return overwrite(draft, block);
}

/* AFL's splice: our head and the donor's tail. */
bool mutate_splice_tail(struct draft *draft)
{
    struct bytes donor = draft->donor;
    if (!donor.size)
        return false;
    bool aligned = !draft->text || draft_below(draft, 2);
    size_t from = draft_below(draft, aligned ? MIN(donor.size, draft->size + 1) : donor.size);
    size_t cut = aligned ? from : draft_place(draft, 0);
    size_t length = MIN(donor.size - from, 2 * draft->size + 64);
    return draft_replace(draft, cut, draft->size - cut, (struct bytes){donor.data + from, length});
}
