/* seeds.c: the scheduler's seeds: adding, revising and replacing them. */
#include <math.h>

#include "sched/energy.h"
#include "sched/state.h"

#define REPLACEMENT_AGE     2    /* Updates */
#define OFFER_GAP           1000 /* executions: each offer costs the caller a calibration */
#define REBUILD_NS_PER_STEP 200  /* between rebuilds, so that they take about 1% of the time */

static void tally(struct sched *sched, const struct seed *seed, int sign)
{
    sched->total_ns += sign * seed->values[PROPERTY_FAST];
    sched->favoured_log_ns += sign * seed->favoured * log(seed->values[PROPERTY_FAST]);
    sched->total_edges += sign * seed->values[PROPERTY_BIT_NUM];
    sched->status.seeds += sign;
    sched->status.pending += sign * !seed->history.visits;
}

double sched_typical_ns(const struct sched *sched)
{
    /* None is favoured only if none has an edge. */
    return sched->status.favoured ? exp(sched->favoured_log_ns / sched->status.favoured)
                                  : sched->total_ns / sched->status.seeds;
}

static void count_favoured(struct sched *sched, uint32_t id)
{
    sched->status.favoured++;
    sched->favoured_log_ns += log(sched->seeds.items[id].values[PROPERTY_FAST]);
    if (!sched->seeds.items[id].history.visits) {
        sched->status.pending_favoured++;
        array_push(&sched->waiting, id);
    }
}

void sched_recount_favoured(struct sched *sched)
{
    sched->status.favoured = sched->status.pending_favoured = 0;
    sched->favoured_log_ns = 0;
    sched->waiting.count = 0;
    array_each (id, &sched->cover.favoured)
        if (sched->seeds.items[*id].live)
            count_favoured(sched, *id);
}

void sched_refresh_favoured(struct sched *sched)
{
    if (!sched->cover.stale || sched->clock.ns < sched->next_rebuild)
        return;
    size_t steps = cover_rebuild(&sched->cover, sched->seeds.items);
    sched->next_rebuild = sched->clock.ns + steps * REBUILD_NS_PER_STEP;
    sched_recount_favoured(sched);
}

static uint32_t child_depth(const struct sched *sched, uint32_t parent)
{
    return parent < sched->seeds.count ? sched->seeds.items[parent].history.depth + 1 : 1;
}

static struct seed *insert(struct sched *sched, const struct seed_facts *facts,
                           uint32_t predecessor, bool favoured)
{
    while (sched->seeds.count <= facts->id)
        array_push(&sched->seeds, (struct seed){0});
    struct seed *seed = &sched->seeds.items[facts->id];
    seed_init(seed, facts, child_depth(sched, facts->parent));
    seed->history.late = (uint32_t)MIN(sched->status.cycles, UINT32_MAX);
    sched->status.max_depth = MAX(sched->status.max_depth, seed->history.depth);
    tally(sched, seed, 1);
    *table_slot(&sched->paths, facts->checksum) = facts->id;
    if (cover_claim(&sched->cover, facts->id, seed, facts->edges, predecessor) || favoured) {
        cover_favour(&sched->cover, sched->seeds.items, facts->id);
        count_favoured(sched, facts->id);
    }
    return seed;
}

void sched_credit_crash(struct sched *sched)
{
    sched->visit.finds++;
}

void sched_add(struct sched *sched, const struct seed_facts *facts)
{
    insert(sched, facts, SEED_NONE, false);
    sched->cycle_grew = true;
    if (facts->parent == SEED_NONE)
        return;
    sched->visit.finds++;
    if (sched->visit.granted && sched->visit.score <= ENERGY_LIMIT)
        sched->visit.score *= 2;
}

void sched_revise(struct sched *sched, uint32_t id, size_t size, uint64_t ns)
{
    struct seed *seed = &sched->seeds.items[id];
    tally(sched, seed, -1);
    seed_set_cost(seed->values, size, ns);
    tally(sched, seed, 1);
    cover_claim(&sched->cover, id, seed, seed_edges(seed, &sched->scratch), id);
}

/* Scores are not clamped, so where slow or long is on top, each replacement would be a step
 * towards a corpus too heavy to fuzz. */
static bool too_heavy(const struct sched *sched, const struct seed *stored,
                      const struct mutant *mutant)
{
    if (sched->settings.slowness == 0)
        return false;
    double ns_limit = sched->settings.slowness * sched_typical_ns(sched);
    double size_limit = MIN(2 * stored->values[PROPERTY_LONG], sched->ranking.best[PROPERTY_LONG]);
    return (double)mutant->ns > MAX(ns_limit, stored->values[PROPERTY_SLOW]) ||
           (double)mutant->size > size_limit;
}

bool sched_prefers(const struct sched *sched, uint32_t old, const struct mutant *mutant)
{
    const struct seed *stored = &sched->seeds.items[old];
    return stored->live && mutant->exited && mutant->checksum == stored->checksum &&
           old != sched->visit.seed && stored->history.visits && !stored->history.finds &&
           stored->history.updates >= REPLACEMENT_AGE &&
           ranking_prefers(&sched->ranking, stored, mutant,
                           child_depth(sched, sched->visit.seed)) &&
           !too_heavy(sched, stored, mutant);
}

static bool replacement_is_open(const struct sched *sched)
{
    const struct sched_status *status = &sched->status;
    /* Each replacement is one more file on disk, so their number grows only as the work does. */
    return status->stage == STAGE_EXPLORATION && sched->settings.replace &&
           sched->clock.executions >= sched->next_offer && ranking_can_replace(&sched->ranking) &&
           status->replacements < status->seeds + status->iterations;
}

uint32_t sched_observe(struct sched *sched, const struct mutant *mutant)
{
    bool changed = mutant->exited && mutant->checksum != sched->visit.checksum;
    sched->clock.executions++;
    sched->visit.mutants++;
    sched->visit.changed += changed;
    sched->visit.mutant_ns += mutant->ns;
    if (!replacement_is_open(sched) || !changed)
        return SEED_NONE;

    const uint64_t *old = table_find(&sched->paths, mutant->checksum);
    if (!old || !sched_prefers(sched, (uint32_t)*old, mutant))
        return SEED_NONE;
    sched->next_offer = sched->clock.executions + OFFER_GAP;
    return (uint32_t)*old;
}

void sched_replace(struct sched *sched, uint32_t old, const struct seed_facts *facts)
{
    struct seed *stored = &sched->seeds.items[old];
    bool favoured = stored->favoured;
    tally(sched, stored, -1);
    sched->status.favoured -= favoured;
    seed_clear(stored);

    struct seed *seed = insert(sched, facts, old, favoured);
    seed->keep_size = sched->ranking.top & (1U << PROPERTY_LONG | 1U << PROPERTY_SLOW);
    sched->status.replacements++;
}

uint32_t sched_donor(struct sched *sched)
{
    /* The favoured seeds are the most varied for their size. */
    const id_array *favoured = &sched->cover.favoured;
    if (sched->settings.eager && favoured->count && rng_below(&sched->rng, 2)) {
        uint32_t id = favoured->items[rng_below(&sched->rng, favoured->count)];
        if (sched->seeds.items[id].live)
            return id;
    }
    for (;;) {
        uint32_t id = (uint32_t)rng_below(&sched->rng, sched->seeds.count);
        if (sched->seeds.items[id].live)
            return id;
    }
}
