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

static bool ends_line(struct bytes text)
{
    return text.size && text.data[text.size - 1] == '\n';
}

/* The end of the line that `message` ends with, unless that line is empty. */
static struct bytes ending_of(struct bytes message)
{
    size_t size = ends_line(message);
    size += size && message.size > 1 && message.data[message.size - 2] == '\r';
    struct bytes text = {message.data, message.size - size};
    return (struct bytes){text.data + text.size, text.size && !ends_line(text) ? size : 0};
}

static bool is_ending(struct bytes piece)
{
    return ends_line(piece) && (piece.size == 1 || (piece.size == 2 && piece.data[0] == '\r'));
}

static uint8_t *put_piece(const struct spacing *spacing, uint8_t *end, struct bytes piece,
                          size_t gap)
{
    end = mempcpy(end, piece.data, piece.size);
    memset(end, spacing->filler, gap);
    return end + gap;
}

struct bytes spacing_begin(struct spacing *spacing, struct bytes seed)
{
    if (!spacing->is_used)
        return seed;
    spacing->filler = choose_filler(seed);
    spacing->last_ending = (struct bytes){seed.data};
    array_reserve(&spacing->spaced, seed.size + (GAP_SIZE + LEAST_GAP) * messages_count(seed) + 1);
    uint8_t *start = spacing->spaced.items, *end = start;
    for (struct bytes message; messages_next(&seed, &message);) {
        struct bytes ending = spacing->last_ending = ending_of(message);
        message.size -= ending.size;
        end = put_piece(spacing, end, message, seed.size || ending.size ? GAP_SIZE : 0);
        if (ending.size)
            end = put_piece(spacing, end, ending, LEAST_GAP);
    }
    return (struct bytes){start, (size_t)(end - start)};
}

/* Take what comes before the next gap off `*rest`, and that gap. */
static struct bytes take_piece(const struct spacing *spacing, struct bytes *rest)
{
    uint8_t gap[LEAST_GAP];
    memset(gap, spacing->filler, sizeof gap);
    const uint8_t *end = rest->data + rest->size;
    const uint8_t *next = memmem(rest->data, rest->size, gap, sizeof gap) ?: end;
    struct bytes piece = {rest->data, (size_t)(next - rest->data)};
    while (next < end && *next == spacing->filler)
        next++;
    *rest = (struct bytes){next, (size_t)(end - next)};
    return piece;
}

struct bytes spacing_frame(struct spacing *spacing, struct bytes spaced)
{
    if (!spacing->is_used)
        return spaced;
    array_reserve(&spacing->framed, spaced.size + MESSAGE_HEADER + spacing->last_ending.size);
    uint8_t *out = spacing->framed.items;
    while (spaced.size) {
        struct bytes text = take_piece(spacing, &spaced), after = spaced;
        struct bytes ending = spaced.size ? take_piece(spacing, &after) : spacing->last_ending;
        if (is_ending(ending) && !is_ending(text))
            spaced = after;
        if (!is_ending(ending) || ends_line(text))
            ending.size = 0;
        if (!text.size && !ending.size)
            continue;
        out = messages_put_header(out, text.size + ending.size);
        out = mempcpy(mempcpy(out, text.data, text.size), ending.data, ending.size);
    }
    return (struct bytes){spacing->framed.items, (size_t)(out - spacing->framed.items)};
}

struct bytes spacing_text_at(const struct spacing *spacing, struct bytes spaced, size_t offset)
{
    for (struct bytes rest = spaced; rest.size;) {
        struct bytes piece = take_piece(spacing, &rest);
        if (offset < (size_t)(rest.data - spaced.data))
            return piece;
    }
    return (struct bytes){0};
}

size_t spacing_line_before(const struct spacing *spacing, struct bytes spaced, size_t offset)
{
    size_t found = 0, end = 0;
    for (struct bytes rest = spaced; spacing->is_used && rest.size && end < offset;) {
        struct bytes piece = take_piece(spacing, &rest);
        if (is_ending(piece))
            found = end;
        else
            end = (size_t)(piece.data + piece.size - spaced.data);
    }
    return found;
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
