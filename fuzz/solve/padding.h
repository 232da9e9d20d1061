/* padding.h: a target may compare bytes past the input's end, which trimming brings about too. No
 * patch can reach them, so the solver then works on a longer input. */
#pragma once
#include "fuzz/solve/log.h"
#include "fuzz/solve/trial.h"

/* Its arrays start zeroed, and are reused from seed to seed. */
struct padding {
    byte_array input;
    comparison_array log; /* of that input */
};

/* Fill `padding` with `start` and random bytes after it. Returns whether those change an operand in
 * `seed_log`, the comparisons of the seed that begins with `start`. */
bool padding_try(struct padding *padding, struct trial *trial, struct bytes start,
                 const comparison_array *seed_log, struct rng *rng);

/* Whether the padded input takes the same path as `seed`. */
bool padding_keeps_path(struct padding *padding, struct trial *trial, struct bytes seed);

void padding_free(struct padding *padding);
