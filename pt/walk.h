/* walk.h: follows the code through one packet. What a step does depends only on its state, its
 * packet and the image, which is what lets the memo replay it.
 *
 * The walk is lazy: it moves on only as far as a packet proves that the program got. It knows
 * 64-bit code without return compression, and refuses whatever else it meets. */
#pragma once
#include "pt/image.h"
#include "util/table.h"

/* A packet with its encoding taken off: the kind above bit 48, and below it a TNT packet's bits
 * under their stop bit, or an IP. */
typedef uint64_t token;

enum token_kind {
    TOKEN_NONE,
    TOKEN_TNT, /* of at most TOKEN_TNT_BITS */
    TOKEN_TIP,
    TOKEN_ENABLE,
    TOKEN_DISABLE,
    TOKEN_DISABLE_NO_IP,
    TOKEN_FUP,
    TOKEN_STATUS, /* a packet that the next FUP only gives an address to */
    TOKEN_PSB,
    TOKEN_PSB_END,
    TOKEN_OVERFLOW,
};

#define TOKEN_TNT_BITS       6
#define TOKEN_PAYLOAD_MASK   (((uint64_t)1 << 48) - 1)
#define TOKEN(kind, payload) ((uint64_t)(kind) << 48 | (TOKEN_PAYLOAD_MASK & (payload)))

static inline enum token_kind token_kind(token packet)
{
    return (enum token_kind)(packet >> 48);
}

/* Where the walk stands. Zero is the start: tracing is off. */
typedef uint64_t walk_state;

/* Whether branch results are waiting for a TIP that the CPU has deferred. */
bool walk_waits(walk_state state);

#define WALK_EDGE_LIMIT (TOKEN_TNT_BITS + 1)

struct walk_step {
    walk_state next;
    uint32_t edges[WALK_EDGE_LIMIT];
    uint8_t edge_count;
    bool ends_in_edge; /* the last edge is the last thing that the program is known to have done */
    bool unreadable;   /* it led into code that the image lacks */
};

/* Zeroed but for `image`, it is ready. */
struct walk {
    struct image *image;
    /* The CPU has been seen to defer TIPs. Steps out of unreadable code differ from then on. */
    bool defers;
    ARRAY(struct walk_block) blocks;
    struct table block_at; /* by address: the index + 1 */
};

/* False if the packet does not fit the state and the code. */
bool walk_step(struct walk *walk, walk_state state, token packet, struct walk_step *step);

/* Release what it remembers of the code, as it must when the image changes. It stays usable. */
void walk_forget(struct walk *walk);

/* Instructions up to and including the first that may not be followed by the next. */
struct walk_block {
    uint64_t start, last;
    struct flow flow; /* of the last */
    bool unreadable;  /* the last one is */
    bool plt_jump;
    uint32_t edges[2]; /* of a conditional branch, by whether it is taken */
};
