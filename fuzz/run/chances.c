#include "fuzz/run/chances.h"

#include <time.h>

uint64_t chances_draw(struct rng *rng)
{
    uint64_t bits = rng_next(rng);
    return chance_make((uint32_t)time(NULL), (uint16_t)(bits >> 16), (uint16_t)bits);
}

uint64_t chances_for_input(const struct executor *executor, uint64_t stored)
{
    uint64_t present = executor_chance(executor);
    return present == CHANCE_REAL || stored == CHANCE_REAL ? present : stored;
}

void chances_replay(struct executor *executor, uint64_t stored)
{
    executor_set_chance(executor, chances_for_input(executor, stored));
}

uint64_t chances_nearest(const struct executor *executor, uint64_t stored)
{
    uint64_t present = executor_chance(executor), wanted = chances_for_input(executor, stored);
    uint64_t dated = chance_make(chance_date(wanted), chance_startup(present), (uint16_t)wanted);
    if (!executor_chance_restarts(executor, dated))
        return dated;
    return chance_make(chance_date(present), chance_startup(present), (uint16_t)wanted);
}
