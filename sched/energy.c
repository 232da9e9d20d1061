#include "sched/energy.h"

static double speed_factor(double ratio)
{
    if (ratio > 4.0 / 3)
        return ratio > 10 ? 0.1 : ratio > 4 ? 0.25 : ratio > 2 ? 0.5 : 0.75;
    return ratio < 1.0 / 4 ? 3 : ratio < 1.0 / 3 ? 2 : ratio < 1.0 / 2 ? 1.5 : 1;
}

static double cover_factor(double ratio)
{
    if (ratio > 4.0 / 3)
        return ratio > 10.0 / 3 ? 3 : ratio > 2 ? 2 : 1.5;
    return ratio < 1.0 / 3 ? 0.25 : ratio < 1.0 / 2 ? 0.5 : ratio < 2.0 / 3 ? 0.75 : 1;
}

static double late_factor(uint32_t *late)
{
    if (*late >= 4) {
        *late -= 4;
        return 4;
    }
    if (!*late)
        return 1;
    --*late;
    return 2;
}

static double depth_factor(uint32_t depth, uint32_t max_depth)
{
    double factor = depth >= 26 ? 5 : depth >= 14 ? 4 : depth >= 8 ? 3 : depth >= 4 ? 2 : 1;
    return depth + 2 >= max_depth ? 2 * factor : factor;
}

double energy_score(struct energy_factors factors, uint32_t *late)
{
    double score = 100 * speed_factor(factors.time_ratio) * cover_factor(factors.edge_ratio) *
                   late_factor(late) * depth_factor(factors.depth, factors.max_depth);
    return MIN(score, ENERGY_LIMIT);
}

uint64_t energy_mutants(double score, unsigned splice_rounds)
{
    uint64_t havoc = (uint64_t)(256 * score / 100);
    uint64_t round = (uint64_t)(32 * score / 100);
    return MAX(havoc, 16) + splice_rounds * MAX(round, 16);
}

double energy_skip_chance(struct skip_factors factors)
{
    if (factors.favoured_pending)
        return factors.favoured && !factors.fuzzed ? 0 : 0.99;
    if (factors.favoured || factors.seeds <= 10)
        return 0;
    return !factors.fuzzed && factors.cycles ? 0.75 : 0.95;
}
