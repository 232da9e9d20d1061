/* tokens.h: turns the common packets into tokens, which are alike for two runs of one path whatever
 * the padding and the compression of IPs.
 *
 * Packet kinds and lengths are unpredictable, so neither reader branches on them. */
#pragma once
#include "pt/recording.h"
#include "pt/walk.h"

/* Bytes of trace that can be read at once. What lies past a stop is measured in vain. */
#define TOKENS_LEAST_WINDOW 64
#define TOKENS_WINDOW       512
#define TOKENS_ROOM         (TOKENS_WINDOW + 8)

struct token_reader {
    struct bytes trace;
    struct address_range marks; /* a packet with such an IP is not common */
    size_t offset;              /* of the next packet */
    token last_ip;              /* a token with an IP and no kind */
    bool stopped;               /* the next packet is not common, or is close to the end */
};

/* Write the tokens of about `window` bytes, one of the two sizes, to `out`, which has TOKENS_ROOM.
 * Returns how many. */
typedef size_t tokens_read(struct token_reader *reader, size_t window, token *out);

tokens_read tokens_read_sse;
tokens_read tokens_read_avx512; /* needs VBMI */

/* The fastest that this CPU can run. */
tokens_read *tokens_best_reader(void);

/* The rest is for the readers. */

/* The bits of a token that an IP of `size` bytes replaces. */
#define TOKEN_IP_BITS(size) ((((token)1 << 8 * (size)) - 1) << TOKEN_IP_SHIFT)
#define TOKEN_KIND_BITS     0x1f

/* By bits 7:5 of a packet's first byte, a bit for each value of bits 4:0 that makes it common: a
 * PAD, a short TNT, a TIP.PGD, or a TIP, TIP.PGE or FUP that has an IP. */
#define TOKENS_EVEN 0x55555555U
#define TOKENS_ANY                                                                                 \
    (TOKENS_EVEN | 1U << TOKEN_DISABLE | 1U << TOKEN_TIP | 1U << TOKEN_ENABLE | 1U << TOKEN_FUP)
#define TOKENS_COMMON                                                                              \
    (TOKENS_EVEN & ~(1U << 2)) | 1U << TOKEN_DISABLE, TOKENS_ANY, TOKENS_ANY, TOKENS_ANY,          \
        TOKENS_ANY, TOKENS_EVEN, TOKENS_ANY, TOKENS_EVEN

static inline token token_of_ip(uint64_t ip)
{
    return TOKEN_HAS_IP | (ip << TOKEN_IP_SHIFT & TOKEN_IP_BITS(6));
}
