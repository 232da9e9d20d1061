/* sched.c: one visit: its energy, its limits, and whom its finds are credited to. */
#include "sched/sched.h"

#include <math.h>

#include "sched/energy.h"
#include "sched/replacement.h"
#include "sched/saved_state.h"
#include "sched/stages.h"
#include "util/alloc.h"
#include "util/clock.h"

#define SLOW_START_NS (600 * NS_PER_SECOND)
/* Before a visit's mutants have shown how slow they are, it gets only so many. */
#define FIRST_GRANT  32
#define RECENT_FINDS 32.0

struct current_visit {
    uint32_t seed;
    uint64_t checksum;
    bool granted; /* some mutants were */
    struct span start;
    uint64_t first_grant; /* its time */
    uint64_t early_finds; /* before that */
    double score;
    unsigned splice_rounds;
    uint64_t mutants, changed, mutant_ns, finds;
};

struct sched {
    struct sched_settings settings;
    struct sched_status status;
    struct rng rng;
    struct seeds seeds;
    struct stages stages;
    struct replacement replacement;

    struct span clock; /* executions so far, and the last time that we were told */
    uint64_t origin;   /* the time of the first visit */
    struct current_visit visit;
    double recent_ns, recent_finds; /* of mutants; both fade with each find */
};

struct sched *sched_create(const struct sched_settings *settings, uint64_t random_seed,
                           sched_reassess *reassess, void *context)
{
    struct sched *sched = alloc_zeroed(1, sizeof *sched);
    sched->settings = *settings;
    sched->rng.state = random_seed;
    sched->seeds.status = &sched->status;
    sched->stages = (struct stages){
        &sched->settings, &sched->status, &sched->seeds, &sched->rng, reassess, context,
    };
    sched->replacement =
        (struct replacement){&sched->settings, &sched->seeds, &sched->stages.ranking};
    sched->visit.seed = SEED_NONE;
    return sched;
}

void sched_destroy(struct sched *sched)
{
    if (!sched)
        return;
    stages_free(&sched->stages);
    seeds_free(&sched->seeds);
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
    struct seed_history *history = &sched->seeds.table.items[visit->seed].history;
    history->mutants += visit->mutants;
    history->changed += visit->changed;
    history->executions += spent.executions;
    history->finds += visit->finds;
    if (!sched->stages.pulled)
        history->interesting += visit->finds;
    stages_end_visit(&sched->stages, spent, visit->finds);
}

static double score(const struct sched *sched, struct seed *seed)
{
    double seeds = sched->status.seeds;
    struct energy_factors factors = {
        .time_ratio = seed->values[PROPERTY_FAST] * seeds / sched->seeds.total_ns,
        .edge_ratio = seed->values[PROPERTY_BIT_NUM] * seeds / MAX(sched->seeds.total_edges, 1),
        .depth = seed->history.depth,
        .max_depth = sched->status.max_depth,
    };
    return energy_score(factors, &seed->history.late);
}

static size_t block_limit(const struct sched *sched)
{
    uint64_t cycles = sched->clock.ns - sched->origin < SLOW_START_NS ? 0 : sched->status.cycles;
    if (sched->settings.eager || cycles >= 2)
        return 32 * KIB;
    return cycles ? 128 : 32;
}

struct visit sched_next(struct sched *sched, uint64_t now)
{
    sched->clock.ns = now;
    if (sched->visit.seed == SEED_NONE) {
        sched->origin = now;
        stages_begin(&sched->stages, sched->clock);
    } else {
        note_yield(sched);
        end_visit(sched);
    }

    uint32_t id = stages_choose(&sched->stages, sched->clock);
    struct seed *seed = &sched->seeds.table.items[id];
    bool first = !seed->history.visits;
    seed->history.visits++;
    sched->status.pending -= first;
    sched->status.pending_favoured -= first && seed->favoured;

    bool splice = (sched->settings.eager || sched->stages.had_dry_cycle) && sched->status.seeds > 1;
    sched->visit = (struct current_visit){
        .seed = id,
        .checksum = seed->checksum,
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
        .typical_ns = (uint64_t)seeds_typical_ns(&sched->seeds),
        .find_ns = (uint64_t)(sched->recent_ns / (sched->recent_finds + 1)),
    };
}

/* How many more mutants fit in the time that `energy` typical ones may take. */
static uint64_t affordable(const struct sched *sched, uint64_t energy)
{
    const struct current_visit *visit = &sched->visit;
    double budget = sched->settings.slowness * seeds_typical_ns(&sched->seeds) * (double)energy;
    if (sched->settings.visit.ns)
        budget = MIN(budget, (double)sched->settings.visit.ns);
    /* A first visit finds the most by far. After it, a slow seed has to do with less. */
    const struct seed *seed = &sched->seeds.table.items[visit->seed];
    if (seed->history.visits > 1)
        budget *= sqrt(MIN(seeds_typical_ns(&sched->seeds) / seed->values[PROPERTY_FAST], 1));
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

uint32_t sched_observe(struct sched *sched, const struct mutant *mutant)
{
    struct current_visit *visit = &sched->visit;
    sched->clock.executions++;
    visit->mutants++;
    visit->mutant_ns += mutant->ns;
    if (!mutant->exited || mutant->checksum == visit->checksum)
        return SEED_NONE;
    visit->changed++;
    return replacement_propose(&sched->replacement, mutant, visit->seed, sched->clock.executions);
}

void sched_credit_crash(struct sched *sched)
{
    sched->visit.finds++;
}

void sched_add(struct sched *sched, const struct seed_facts *facts)
{
    seeds_add(&sched->seeds, facts);
    sched->stages.cycle_grew = true;
    if (facts->parent == SEED_NONE)
        return;
    sched->visit.finds++;
    if (sched->visit.granted && sched->visit.score <= ENERGY_LIMIT)
        sched->visit.score *= 2;
}

void sched_revise(struct sched *sched, uint32_t id, size_t size, uint64_t ns)
{
    seeds_revise(&sched->seeds, id, size, ns);
}

bool sched_prefers(const struct sched *sched, uint32_t old, const struct mutant *mutant)
{
    return replacement_is_better(&sched->replacement, old, mutant, sched->visit.seed);
}

void sched_replace(struct sched *sched, uint32_t old, const struct seed_facts *facts)
{
    struct seed *seed = seeds_replace(&sched->seeds, old, facts);
    seed->keep_size = sched->stages.ranking.top & (1U << PROPERTY_LONG | 1U << PROPERTY_SLOW);
    sched->status.replacements++;
}

uint32_t sched_donor(struct sched *sched)
{
    /* The favoured seeds are the most varied for their size. */
    return seeds_draw(&sched->seeds, sched->settings.eager, &sched->rng);
}

uint8_t *sched_export(const struct sched *sched, size_t *size)
{
    return saved_state_export(&sched->stages, size);
}

bool sched_restore(struct sched *sched, struct bytes learning)
{
    return saved_state_restore(&sched->stages, learning);
}
