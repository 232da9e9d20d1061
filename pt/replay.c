#include "pt/replay.h"

#include <string.h>

#include "util/rng.h"

#define USUAL_PHRASE    12 /* tokens that a phrase has at least, unless the common packets end */
#define SHORTEST_PHRASE 4
#define MOST_PHRASES    ((REPLAY_BATCH + TOKENS_ROOM) / USUAL_PHRASE + 1)

_Static_assert(REPLAY_LONGEST_PHRASE <= MEMO_MOST_TIMES / WALK_EDGE_LIMIT, "a phrase fits a step");

struct phrase {
    const token *tokens;
    size_t count;
    token name;
};

void replay_init(struct replay *replay, struct memo *memo, tokens_read *read)
{
    replay->memo = memo;
    replay->read = read;
    struct rng rng = {0};
    for (size_t i = 0; i < COUNT_OF(replay->keys); i++)
        replay->keys[i] = rng_next(&rng);
}

static uint64_t fold(uint64_t left, uint64_t right)
{
    __uint128_t product = (__uint128_t)left * right;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static uint64_t hash_pair(const uint64_t *keys, const token *tokens, size_t first)
{
    return fold(tokens[first] ^ keys[first], tokens[first + 1] ^ keys[first + 1]);
}

/* Of the tokens that could end it, the one that hashes lowest does. `tokens` goes on for the
 * longest phrase, even past those that are `left`. Nothing here takes a branch that is hard to
 * predict. */
static struct phrase first_phrase(const uint64_t *keys, const token *tokens, size_t left)
{
    uint64_t least = UINT64_MAX;
#pragma GCC unroll 16
    for (size_t i = USUAL_PHRASE; i < REPLAY_LONGEST_PHRASE; i++)
        least = MIN(least, (tokens[i] * 0x9e3779b97f4a7c00) | i);
    size_t count = left > REPLAY_LONGEST_PHRASE ? (uint8_t)least + 1U : left;

    uint64_t sums[REPLAY_LONGEST_PHRASE / 2 + 1];
    sums[0] = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < REPLAY_LONGEST_PHRASE; i += 2)
        sums[i / 2 + 1] = sums[i / 2] + hash_pair(keys, tokens, i);
    uint64_t hash = sums[count / 2] + fold(~tokens[count - 1], keys[count - 1]);
    return (struct phrase){tokens, count, hash | TOKEN_PHRASE};
}

/* Take the tokens that the memo knows, and return the first that it does not. */
static const token *take_known(struct memo *memo, const token *next, const token *end,
                               struct replay_cursor *cursor)
{
    struct memo_index index = memo->index;
    uint32_t *used_end = memo->used + memo->used_count;
    walk_state state = cursor->state;
    size_t state_hash = memo_state_hash(state);
    uint32_t last = 0;
    for (struct memo_slot *slot; next < end && memo_find(index, state, state_hash, *next, &slot);
         next++) {
        state_hash = slot->next_hash;
        last = slot->step;
        state = memo_step(index, last)->next;
        memo_hit(index, last, &used_end);
    }
    memo->used_count = (size_t)(used_end - memo->used);
    cursor->state = state;
    if (last)
        cursor->open_edge = memo_open_edge(memo, last);
    return next;
}

static bool take_singly(struct memo *memo, struct phrase phrase, struct replay_cursor *cursor)
{
    const token *end = phrase.tokens + phrase.count;
    for (const token *next = phrase.tokens; (next = take_known(memo, next, end, cursor)) < end;)
        if (!memo_learn(memo, cursor->state, *next))
            return false;
    return true;
}

/* Most new phrases never come again, and would only crowd the memo. */
static bool was_sighted(struct replay *replay, walk_state state, token name)
{
    uint64_t hash = name ^ memo_state_hash(state);
    uint16_t *sighting = &replay->sightings[(hash >> 16) % REPLAY_SIGHTINGS];
    bool was = *sighting == (uint16_t)hash;
    *sighting = (uint16_t)hash;
    return was;
}

static bool take_phrase(struct replay *replay, struct phrase phrase, struct replay_cursor *cursor)
{
    struct memo *memo = replay->memo;
    struct memo_slot *slot;
    if (memo_find(memo->index, cursor->state, 0, phrase.name, &slot)) {
        __builtin_prefetch(memo->edges + memo_step(memo->index, slot->step)->first_edge);
        cursor->open_edge = memo_open_edge(memo, slot->step);
        cursor->state = memo_take(memo, slot->step);
        cursor->phrases++;
        return true;
    }
    if (phrase.count >= SHORTEST_PHRASE && was_sighted(replay, cursor->state, phrase.name))
        memo_join(memo, cursor->state, phrase.tokens, phrase.count, phrase.name);
    return take_singly(memo, phrase, cursor);
}

/* Take all but at most `kept` of the `*count` tokens, and move the rest to the front. The memo is
 * larger than a CPU's near caches, so all the phrases' steps are fetched at once. */
static bool take_phrases(struct replay *replay, size_t *count, size_t kept,
                         struct replay_cursor *cursor)
{
    struct memo_index index = replay->memo->index;
    struct phrase phrases[MOST_PHRASES];
    struct phrase *end = phrases;
    const token *next = replay->tokens;
    size_t left = *count;
    for (; left > kept; end++) {
        *end = first_phrase(replay->keys, next, left);
        __builtin_prefetch(memo_slot(index, memo_first_offset(0, end->name)));
        next += end->count;
        left -= end->count;
    }
    for (const struct phrase *phrase = phrases; phrase < end; phrase++)
        __builtin_prefetch(
            memo_step(index, memo_slot(index, memo_first_offset(0, phrase->name))->step));
    for (const struct phrase *phrase = phrases; phrase < end; phrase++)
        if (!take_phrase(replay, *phrase, cursor))
            return false;
    memmove(replay->tokens, next, left * sizeof *next);
    *count = left;
    return true;
}

bool replay_common(struct replay *replay, struct replay_cursor *cursor)
{
    struct token_reader *reader = &cursor->reader;
    token *tokens = replay->tokens;
    size_t count = replay->read(reader, TOKENS_LEAST_WINDOW, tokens);
    while (count || !reader->stopped) {
        while (!reader->stopped && count < REPLAY_BATCH)
            count += replay->read(reader, TOKENS_WINDOW, tokens + count);
        if (!take_phrases(replay, &count, reader->stopped ? 0 : REPLAY_LONGEST_PHRASE, cursor))
            return false;
    }
    return true;
}
