/* rng.h: a small, fast, seeded generator (wyrand). Not for secrets. */
#pragma once
#include "util/base.h"

struct rng {
    uint64_t state; /* any value is a good seed */
};

static inline uint64_t rng_next(struct rng *rng)
{
    rng->state += 0xa0761d6478bd642f;
    __uint128_t product = (__uint128_t)rng->state * (rng->state ^ 0xe7037ed1a0b428db);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* Uniform in [0, limit), or 0 if the limit is 0. */
static inline uint64_t rng_below(struct rng *rng, uint64_t limit)
{
    return (uint64_t)((__uint128_t)rng_next(rng) * limit >> 64);
}

/* Uniform in [0, 1). */
static inline double rng_unit(struct rng *rng)
{
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}
