/* walk.h: follows the code through one packet. What a step does depends only on its state, its
 * packet and the image, which is what lets the memo replay it.
 *
 * The walk is lazy: it moves on only as far as a packet proves that the program got. It knows
 * 64-bit code without return compression, and refuses whatever else it meets. */
#pragma once
#include "props/counts.h"
#include "pt/image.h"
#include "util/table.h"

/* Packets with their compression taken off, but otherwise close to their bytes. An even token is up
 * to TOKEN_TNT_PACKETS short TNT packets. An odd one has its kind in the low byte, then any IP. */
typedef uint64_t token;

enum token_kind {
    TOKEN_TNT = 0,
    /* As in the packets' first bytes. */
    TOKEN_DISABLE = 0x01,
    TOKEN_TIP = 0x0d,
    TOKEN_ENABLE = 0x11,
    TOKEN_FUP = 0x1d,
    /* These do not move the program. No packet's bytes give their tokens. */
    TOKEN_STATUS = 0x21, /* a packet that the next FUP only gives an address to */
    TOKEN_PSB = 0x23,
    TOKEN_PSB_END = 0x25,
    TOKEN_OVERFLOW = 0x27,
};

#define TOKEN_TNT_PACKETS 4
#define TOKEN_TNT_BITS    6 /* in each */
#define TOKEN_HAS_IP      ((token)1 << 56)
#define TOKEN_IP_SHIFT    8
#define TOKEN_PHRASE      ((token)1 << 63) /* the name of several, which the walk never sees */

static inline enum token_kind token_kind(token packet)
{
    return packet & 1 ? (enum token_kind)(packet & 0xff) : TOKEN_TNT;
}

/* Where the walk stands. Zero is the start: tracing is off. */
typedef uint64_t walk_state;

/* Whether branch results are waiting for a TIP that the CPU has deferred. */
bool walk_waits(walk_state state);

#define WALK_EDGE_LIMIT (TOKEN_TNT_PACKETS * TOKEN_TNT_BITS)

struct walk_step {
    walk_state next;
    struct hit edges[WALK_EDGE_LIMIT]; /* each once, and the latest last */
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
