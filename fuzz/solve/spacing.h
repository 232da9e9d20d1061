/* spacing.h: a sequence of messages (forkserver/common/messages.h) as the solver sees it: their
 * contents, with a gap of one filler byte between each two. A patch can then lengthen or shorten a
 * message, or run over its end, and the lengths are put right when the input is run. */
#pragma once
#include "util/array.h"

typedef ARRAY(uint8_t) byte_array;

/* Set `is_used`, and leave the rest zero. Without it, an input is seen as it is. */
struct spacing {
    bool is_used;
    uint8_t filler;
    byte_array spaced, framed;
};

/* What the solver is to work on for `seed`, valid until the next call. Chooses the filler. */
struct bytes spacing_begin(struct spacing *spacing, struct bytes seed);

/* The input that `spaced` stands for, valid until the next call. */
struct bytes spacing_frame(struct spacing *spacing, struct bytes spaced);

/* Whether a byte with this value may be what ends a message, so that colouring leaves it alone. */
static inline bool spacing_keeps(const struct spacing *spacing, uint8_t byte)
{
    return spacing->is_used && (byte == spacing->filler || byte == '\r' || byte == '\n');
}

/* The size of the last message. */
size_t spacing_last_size(const struct spacing *spacing, struct bytes spaced);

void spacing_free(struct spacing *spacing);
