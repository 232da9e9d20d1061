/* spacing.h: a sequence of messages (forkserver/common/messages.h) as the solver sees it: their
 * contents, with a gap of one filler byte between each two. A patch can then lengthen or shorten a
 * message, or run over its end, and the lengths are put right when the input is run.
 *
 * The end of a line stands behind a gap of its own, so that it outlasts the patches to the line.
 * What is added after a last line is another line. */
#pragma once
#include "util/array.h"

typedef ARRAY(uint8_t) byte_array;

/* Set `is_used`, and leave the rest zero. Without it, an input is seen as it is. */
struct spacing {
    bool is_used;
    uint8_t filler;
    struct bytes last_ending; /* of the seed's last message */
    byte_array spaced, framed;
};

/* What the solver is to work on for `seed`, which is borrowed. Valid until the next call. */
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

/* The message that holds `offset`, without the end of its line; or nothing. */
struct bytes spacing_text_at(const struct spacing *spacing, struct bytes spaced, size_t offset);

/* The offset at which the text of the last line before `offset` ends, or 0 if there is none. */
size_t spacing_line_before(const struct spacing *spacing, struct bytes spaced, size_t offset);

void spacing_free(struct spacing *spacing);
