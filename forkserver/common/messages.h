/* messages.h: a server's input, which is a sequence of messages in AFLNet's replayable format: each
 * stands behind its length, as 4 bytes, little-endian. Freestanding. */
#pragma once
#include "util/base.h"

#define MESSAGE_HEADER sizeof(uint32_t)

/* Take the first message off `*rest`. Returns false if no whole one is there. */
bool messages_next(struct bytes *rest, struct bytes *message);

/* Whether `input` is nothing but whole messages. */
bool messages_are_whole(struct bytes input);

size_t messages_count(struct bytes input);

/* The message with that index, which `input` must have. */
struct bytes messages_get(struct bytes input, size_t index);

/* Write the header for a message of `size` bytes. Returns the place of its content. */
uint8_t *messages_put_header(uint8_t *place, size_t size);

/* Write `message` with its header. Returns the place after it. */
uint8_t *messages_put(uint8_t *place, struct bytes message);
