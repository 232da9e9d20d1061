/* replay.h: the decoder's inner loop, which takes the common packets.
 *
 * It cuts their tokens into phrases. Where a phrase ends depends on the tokens alone, so a run that
 * strays from a known path and comes back to it has known phrases again. A phrase that has come
 * twice from one state becomes a single step of the memo, and is known by a 63-bit hash. */
#pragma once
#include "pt/memo.h"
#include "pt/tokens.h"

#define REPLAY_LONGEST_PHRASE 20
#define REPLAY_BATCH          512 /* tokens that are read ahead */
#define REPLAY_SIGHTINGS      16384

struct replay {
    struct memo *memo;
    tokens_read *read;
    uint64_t keys[REPLAY_LONGEST_PHRASE]; /* of the hash, by place */
    uint16_t sightings[REPLAY_SIGHTINGS]; /* of phrases that are no steps; each displaces another */
    token tokens[REPLAY_BATCH + TOKENS_ROOM + REPLAY_LONGEST_PHRASE];
};

struct replay_cursor {
    struct token_reader reader;
    walk_state state;
    uint32_t open_edge; /* memo_open_edge() of the last packet that moved the program */
    uint64_t phrases;   /* that were known */
};

/* `replay` is zeroed, and borrows the memo. */
void replay_init(struct replay *replay, struct memo *memo, tokens_read *read);

/* Advance up to the first packet that is rare or close to the end. False if the walk refuses one
 * before that. */
bool replay_common(struct replay *replay, struct replay_cursor *cursor);
