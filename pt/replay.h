/* replay.h: the decoder's inner loop, which takes the common packets that the memo knows.
 *
 * Packet kinds and lengths are unpredictable, so it branches on neither: vector code measures a
 * window of the trace ahead, and a table turns any packet into its token. */
#pragma once
#include "pt/memo.h"

#define REPLAY_WINDOW 2048

struct replay_window {
    size_t start, end; /* offsets in the trace; an `end` of 0 starts a new trace */
    /* For each byte, if a token starts there: the distance to the next. REPLAY_WINDOW bytes
     * further on: how to read it. */
    uint8_t strides[2 * REPLAY_WINDOW];
};

struct replay_cursor {
    size_t offset; /* of the next packet */
    token last_ip; /* a token with an IP and no kind */
    walk_state state;
    uint32_t open_edge; /* memo_open_edge() of the last packet that moved the program */
};

/* Advance up to the first packet that is rare, that the walk refuses, or that is close to the end.
 */
void replay(struct memo *memo, struct bytes trace, struct replay_window *window,
            struct replay_cursor *cursor);
