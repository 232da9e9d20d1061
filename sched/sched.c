/* sched.c: one visit: its energy, its limits, and whom its finds are credited to. */
#include <math.h>

#include "sched/energy.h"
#include "sched/state.h"
#include "util/alloc.h"
#include "util/clock.h"

#define SLOW_START_NS (600 * NS_PER_SECOND)
/* Before a visit's mutants have shown how slow they are, it gets only so many. */
#define FIRST_GRANT  32
#define RECENT_FINDS 32.0

struct sched *sched_create(const struct sched_settings *settings, uint64_t random_seed,
                           sched_reassess *reassess, void *context)
{
    struct sched *sched = alloc_zeroed(1, sizeof *sched);
    sched->settings = *settings;
    sched->rng.state = random_seed;
    sched->reassess = reassess;
    sched->context = context;
    sched->visit.seed = SEED_NONE;
    return sched;
}

void sched_destroy(struct sched *sched)
{
    if (!sched)
        return;
    array_each (seed, &sched->seeds)
        seed_clear(seed);
    array_free(&sched->seeds);
    array_free(&sched->waiting);
    array_free(&sched->scratch);
    array_free(&sched->pull.members);
    table_free(&sched->paths);
    cover_free(&sched->cover);
    ranking_free(&sched->ranking);
    free(sched);
}

const struct sched_status *sched_status(const struct sched *sched)
{
    return &sched->status;
}

static void note_yield(struct sched *sched)
{
    const struct current_visit *visit = &sched->visit;
    if (!visit->granted)
        return;
    sched->recent_ns += (double)(sched->clock.ns - visit->first_grant);
    sched->recent_finds += (double)(visit->finds - visit->early_finds);
    double fading = RECENT_FINDS / MAX(sched->recent_finds, RECENT_FINDS);
    sched->recent_ns *= fading;
    sched->recent_finds *= fading;
}

static void end_visit(struct sched *sched)
{
    const struct current_visit *visit = &sched->visit;
    struct span spent = span_since(visit->start, sched->clock);
    struct seed_history *history = &sched->seeds.items[visit->seed].history;
    history->mutants += visit->mutants;
    history->changed += visit->changed;
    history->executions += spent.executions;
    history->finds += visit->finds;
    sched->window_finds += visit->finds;
    if (!visit->pulled) {
        history->interesting += visit->finds;
        return;
    }
    struct arm_totals *arm = &sched->status.arms[sched->status.queue];
    arm->executions += spent.executions;
    arm->ns += spent.ns;
    arm->finds += visit->finds;
    sched->pull.spent.executions += spent.executions;
    sched->pull.spent.ns += spent.ns;
    sched->pull.finds += visit->finds;
}

static double score(const struct sched *sched, struct seed *seed)
{
    double seeds = sched->status.seeds;
    struct energy_factors factors = {
        .time_ratio = seed->values[PROPERTY_FAST] * seeds / sched->total_ns,
        .edge_ratio = seed->values[PROPERTY_BIT_NUM] * seeds / MAX(sched->total_edges, 1),
        .depth = seed->history.depth,
        .max_depth = sched->status.max_depth,
    };
    return energy_score(factors, &seed->history.late);
}

static size_t block_limit(const struct sched *sched)
{
    uint64_t cycles = sched->clock.ns - sched->origin < SLOW_START_NS ? 0 : sched->status.cycles;
    return sched->settings.eager || cycles >= 2 ? 32 * KIB : cycles ? 128 : 32;
}

struct visit sched_next(struct sched *sched, uint64_t now)
{
    sched->clock.ns = now;
    if (sched->visit.seed == SEED_NONE) {
        sched->origin = now;
        sched->stage_start = sched->window_start = sched->clock;
    } else {
        note_yield(sched);
        end_visit(sched);
    }

    bool pulled = false;
    uint32_t id = sched_choose(sched, &pulled);
    struct seed *seed = &sched->seeds.items[id];
    bool first = !seed->history.visits++;
    sched->status.pending -= first;
    sched->status.pending_favoured -= first && seed->favoured;

    bool splice = (sched->settings.eager || sched->had_dry_cycle) && sched->status.seeds > 1;
    sched->visit = (struct current_visit){
        .seed = id,
        .checksum = seed->checksum,
        .pulled = pulled,
        .start = sched->clock,
        .score = score(sched, seed),
        .splice_rounds = splice ? 5 + (unsigned)rng_below(&sched->rng, 21) : 0,
    };
    return (struct visit){
        .seed = id,
        .trim = first && !seed->keep_size && (seed->favoured || !sched->settings.eager),
        .favoured = seed->favoured,
        .splice = splice,
        .block_limit = block_limit(sched),
        .typical_ns = (uint64_t)sched_typical_ns(sched),
        .find_ns = (uint64_t)(sched->recent_ns / (sched->recent_finds + 1)),
    };
}

/* How many more mutants fit in the time that `energy` typical ones may take. */
static uint64_t affordable(const struct sched *sched, uint64_t energy)
{
    const struct current_visit *visit = &sched->visit;
    double budget = sched->settings.slowness * sched_typical_ns(sched) * (double)energy;
    if (sched->settings.visit.ns)
        budget = MIN(budget, (double)sched->settings.visit.ns);
    /* A first visit finds the most by far. After it, a slow seed has to do with less. */
    const struct seed *seed = &sched->seeds.items[visit->seed];
    if (seed->history.visits > 1)
        budget *= sqrt(MIN(sched_typical_ns(sched) / seed->values[PROPERTY_FAST], 1));
    if (!visit->mutants) {
        double fitting = budget / seed->values[PROPERTY_FAST];
        return (uint64_t)MIN(fitting + 1, FIRST_GRANT);
    }
    double left = budget - (double)visit->mutant_ns;
    return left > 0 ? (uint64_t)(left * (double)visit->mutants / (double)MAX(visit->mutant_ns, 1))
                    : 0;
}

uint32_t sched_grant(struct sched *sched, uint64_t now, uint32_t limit)
{
    struct current_visit *visit = &sched->visit;
    sched->clock.ns = now;
    if (!visit->granted) {
        visit->first_grant = now;
        visit->early_finds = visit->finds;
    }
    visit->granted = true;

    struct span bound = sched->settings.visit;
    uint64_t energy = energy_mutants(visit->score, visit->splice_rounds);
    if (bound.executions)
        energy = MIN(energy, bound.executions);
    if (visit->mutants >= energy || (bound.ns && now - visit->first_grant >= bound.ns))
        return 0;
    uint64_t count = MIN(energy - visit->mutants, limit);
    uint64_t most = sched->settings.slowness > 0 ? affordable(sched, energy) : count;
    return (uint32_t)MIN(count, most);
}

void sched_charge(struct sched *sched, uint64_t executions)
{
    sched->clock.executions += executions;
}
