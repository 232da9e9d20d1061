#include "fuzz/solve/spacing.h"

#include <string.h>

#include "forkserver/common/messages.h"

#define GAP_SIZE  40
#define LEAST_GAP 8 /* what a patch has to leave of one */
#define NOT_ASCII 0x81
#define LAST_RARE 0xfa /* comparisons often want those above */

/* One that the messages hold least often, and at no message's edge if that can be helped. */
static uint8_t choose_filler(struct bytes seed)
{
    size_t counts[UINT8_MAX + 1] = {0}, edge_weight = seed.size;
    for (struct bytes message; messages_next(&seed, &message);)
        for (size_t i = 0; i < message.size; i++)
            counts[message.data[i]] += i == 0 || i == message.size - 1 ? edge_weight : 1;
    uint8_t best = LAST_RARE;
    for (uint8_t byte = LAST_RARE; byte >= NOT_ASCII; byte--)
        best = counts[byte] < counts[best] ? byte : best;
    return best;
}

struct bytes spacing_begin(struct spacing *spacing, struct bytes seed)
{
    if (!spacing->is_used)
        return seed;
    spacing->filler = choose_filler(seed);
    array_reserve(&spacing->spaced, seed.size + GAP_SIZE * messages_count(seed) + 1);
    uint8_t *start = spacing->spaced.items, *end = start;
    for (struct bytes message; messages_next(&seed, &message);) {
        size_t gap = end > start ? GAP_SIZE : 0;
        memset(end, spacing->filler, gap);
        end = mempcpy(end + gap, message.data, message.size);
    }
    return (struct bytes){start, (size_t)(end - start)};
}

struct bytes spacing_frame(struct spacing *spacing, struct bytes spaced)
{
    if (!spacing->is_used)
        return spaced;
    uint8_t gap[LEAST_GAP];
    memset(gap, spacing->filler, sizeof gap);
    array_reserve(&spacing->framed, spaced.size + MESSAGE_HEADER);
    uint8_t *out = spacing->framed.items;
    for (const uint8_t *next = spaced.data, *end = next + spaced.size; next < end;) {
        const uint8_t *stop = memmem(next, (size_t)(end - next), gap, sizeof gap) ?: end;
        if (stop > next)
            out = messages_put(out, (struct bytes){next, (size_t)(stop - next)});
        for (next = stop; next < end && *next == spacing->filler;)
            next++;
    }
    return (struct bytes){spacing->framed.items, (size_t)(out - spacing->framed.items)};
}

size_t spacing_last_size(const struct spacing *spacing, struct bytes spaced)
{
    const uint8_t *gap =
        spacing->is_used ? memrchr(spaced.data, spacing->filler, spaced.size) : NULL;
    return gap ? (size_t)(spaced.data + spaced.size - gap) - 1 : spaced.size;
}

void spacing_free(struct spacing *spacing)
{
    array_free(&spacing->spaced);
    array_free(&spacing->framed);
}
