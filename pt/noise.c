#include "pt/noise.h"

#include "util/rng.h"

enum model {
    BROADWELL = 0x3d,
    GOLDMONT = 0x5c,
    KABY_LAKE = 0x9e,
    RAPTOR_LAKE = 0xb7, /* unknown to libipt 2.0 */
};

static struct pt_cpu intel(enum model model)
{
    return (struct pt_cpu){.vendor = pcv_intel, .family = 6, .model = model};
}

struct noise noise_typical(void)
{
    return (struct noise){.cpu = intel(KABY_LAKE),
                          .filter_limit = 2,
                          .alignment = 2,
                          .wide_ip = 8,
                          .psb = 10000,
                          .interrupt = 5000};
}

/* Never, or anything from often to seldom. */
static unsigned some_rate(struct rng *rng, unsigned oftenest)
{
    return rng_below(rng, 4) ? oftenest << rng_below(rng, 8) : 0;
}

struct noise noise_seeded(uint64_t seed)
{
    static const enum model models[] = {KABY_LAKE, BROADWELL, GOLDMONT, RAPTOR_LAKE};
    struct rng rng = {seed};
    enum model model = models[seed % COUNT_OF(models)];
    struct noise noise = {.seed = seed, .cpu = intel(model)};
    noise.filter_limit = model == BROADWELL ? 0 : 2;
    noise.long_tnt = rng_below(&rng, 2);
    noise.defers_tips = rng_below(&rng, 2);
    noise.pad = some_rate(&rng, 1);
    noise.timing = some_rate(&rng, 8);
    noise.wide_ip = some_rate(&rng, 1);
    noise.partial_tnt = some_rate(&rng, 2);
    noise.psb = some_rate(&rng, 8);
    noise.interrupt = some_rate(&rng, 4);
    noise.transaction = some_rate(&rng, 32);
    return noise;
}
