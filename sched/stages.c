/* stages.c: warm-up, then Update, Exploitation and Exploration in turn: which seed comes next. */
#include <string.h>

#include "sched/energy.h"
#include "sched/state.h"

/* An Update reassesses seeds in turn until they had this many edges; the rest wait for the next. */
#define REASSESS_EDGES 20000000
/* In an eager cycle, the other seeds get at most so many visits for each favoured one. */
#define OTHERS_SHARE 0.25

const char *sched_stage_name(enum stage stage)
{
    static const char *const names[] = {"warm-up", "exploitation", "exploration"};
    return names[stage];
}

static void enter(struct sched *sched, enum stage stage)
{
    sched->status.stage = stage;
    sched->stage_start = sched->clock;
    sched->stage_first_cycle = sched->status.cycles;
}

static bool skips(struct sched *sched, const struct seed *seed)
{
    struct skip_factors factors = {
        .favoured = seed->favoured,
        .fuzzed = seed->history.visits,
        /* An eager schedule reaches those directly, so need not hurry past the others. */
        .favoured_pending = sched->status.pending_favoured && !sched->settings.eager,
        .seeds = sched->status.seeds,
        .cycles = sched->status.cycles,
    };
    double chance = 1 - energy_skip_chance(factors);
    /* Seeds that differ only in their counts soon outnumber the favoured ten to one. */
    if (sched->settings.eager && !seed->favoured && sched->status.favoured)
        chance = MIN(chance, OTHERS_SHARE * sched->status.favoured /
                                 (sched->status.seeds - sched->status.favoured));
    return rng_unit(&sched->rng) >= chance;
}

static unsigned choose_queue(struct sched *sched)
{
    uint32_t open = sched->ranking.filled;
    if (sched->settings.select == SELECT_UCBV)
        return bandit_choose(&sched->bandit, open);
    uint64_t count = __builtin_popcount(open);
    uint64_t index = sched->settings.select == SELECT_ALL ? sched->status.pulls % count
                                                          : rng_below(&sched->rng, count);
    while (index--)
        open &= open - 1;
    return __builtin_ctz(open);
}

static void begin_pull(struct sched *sched)
{
    sched->status.queue = choose_queue(sched);
    const id_array *queue = &sched->ranking.queues[sched->status.queue];
    id_array members = sched->pull.members;
    array_reserve(&members, queue->count);
    memcpy(members.items, queue->items, queue->count * sizeof *queue->items);
    members.count = queue->count;
    sched->pull = (struct pull){.members = members};
}

static void end_pull(struct sched *sched)
{
    bandit_reward(&sched->bandit, sched->status.queue, (double)sched->pull.finds);
    sched->status.arms[sched->status.queue].pulls++;
    sched->status.pulls++;
    if (--sched->pulls_left)
        begin_pull(sched);
    else
        enter(sched, STAGE_EXPLORATION);
}

/* The next member of the queue being pulled, or SEED_NONE if this step brought none. */
static uint32_t step_pull(struct sched *sched)
{
    struct pull *pull = &sched->pull;
    struct span limit = sched->settings.pull;
    bool one_pass = !limit.executions && !limit.ns;
    if (one_pass ? pull->next == pull->members.count : span_used_up(limit, pull->spent)) {
        end_pull(sched);
        return SEED_NONE;
    }

    /* In a bounded pull, best first would reach only the head of the queue. */
    pull->next %= pull->members.count;
    uint32_t *next = &pull->members.items[pull->next];
    uint32_t *drawn =
        one_pass ? next : next + rng_below(&sched->rng, pull->members.count - pull->next);
    uint32_t id = *drawn;
    *drawn = *next;
    *next = id;
    pull->next++;
    return sched->settings.skip_members && skips(sched, &sched->seeds.items[id]) ? SEED_NONE : id;
}

static void reassess_seeds(struct sched *sched)
{
    size_t edges = 0;
    for (size_t done = 0; done < sched->seeds.count && edges < REASSESS_EDGES; done++) {
        uint32_t id = sched->reassess_cursor++ % sched->seeds.count;
        struct seed *seed = &sched->seeds.items[id];
        if (!seed->live)
            continue;
        sched->reassess(sched->context, id, seed->values);
        edges += (size_t)seed->values[PROPERTY_BIT_NUM];
    }
}

static void update(struct sched *sched)
{
    reassess_seeds(sched);
    array_each (seed, &sched->seeds) {
        seed_apply_history(seed);
        seed->history.updates++;
    }
    ranking_build(&sched->ranking, &sched->seeds,
                  ranking_capacity(&sched->settings, sched->status.seeds));
    bandit_discount(&sched->bandit, sched->settings.discount);
    sched->status.top = sched->ranking.top;
    sched->status.iterations++;

    enter(sched, STAGE_EXPLOITATION);
    sched->pulls_left = sched->settings.pulls;
    begin_pull(sched);
}

static bool warm_up_is_over(struct sched *sched)
{
    const struct sched_settings *settings = &sched->settings;
    if (settings->select == SELECT_OFF)
        return false;
    if (sched->status.iterations) /* it was, before the campaign was resumed */
        return true;
    if (span_used_up(settings->window, span_since(sched->window_start, sched->clock))) {
        plateau_close_window(&sched->plateau, sched->window_finds);
        sched->window_start = sched->clock;
        sched->window_finds = 0;
    }
    if (settings->warm_up_cycles &&
        (sched->cursor || sched->status.cycles < settings->warm_up_cycles))
        return false;
    return sched->plateau.reached ||
           span_used_up(settings->warm_up, span_since(sched->stage_start, sched->clock));
}

static bool exploration_is_over(const struct sched *sched)
{
    uint32_t cycles = sched->settings.exploration_cycles;
    return (cycles && sched->status.cycles - sched->stage_first_cycle >= cycles) ||
           span_used_up(sched->settings.exploration, span_since(sched->stage_start, sched->clock));
}

/* The next seed of the cycle, or SEED_NONE if this step brought none. */
static uint32_t step_cycle(struct sched *sched)
{
    if (sched->cursor == sched->seeds.count) {
        sched->cursor = 0;
        sched->status.cycles++;
        sched->status.cycles_without_finds =
            sched->cycle_grew ? 0 : sched->status.cycles_without_finds + 1;
        sched->had_dry_cycle |= !sched->cycle_grew;
        sched->cycle_grew = false;
        return SEED_NONE;
    }
    const struct seed *seed = &sched->seeds.items[sched->cursor++];
    return seed->live && !skips(sched, seed) ? sched->cursor - 1 : SEED_NONE;
}

/* A favoured seed that was never visited, or SEED_NONE if this step brought none. */
static uint32_t step_waiting(struct sched *sched)
{
    id_array *waiting = &sched->waiting;
    uint32_t *drawn = &waiting->items[rng_below(&sched->rng, waiting->count)];
    uint32_t id = *drawn;
    *drawn = waiting->items[--waiting->count];
    return sched->seeds.items[id].history.visits ? SEED_NONE : id;
}

uint32_t sched_choose(struct sched *sched, bool *pulled)
{
    uint32_t id = SEED_NONE;
    while (id == SEED_NONE) {
        enum stage stage = sched->status.stage;
        bool exploiting = stage == STAGE_EXPLOITATION;
        if (stage == STAGE_WARM_UP ? warm_up_is_over(sched)
                                   : !exploiting && exploration_is_over(sched)) {
            update(sched);
            continue;
        }
        if (!exploiting || sched->settings.eager)
            sched_refresh_favoured(sched);
        /* The queues are frozen, but a fresh find is the best seed there is. So in Exploitation
         * it may have every other visit, at no arm's cost and to no arm's credit. */
        bool hurry = sched->settings.eager && sched->status.pending_favoured &&
                     (!exploiting || sched->visit.pulled);
        *pulled = exploiting && !hurry;
        id = hurry ? step_waiting(sched) : exploiting ? step_pull(sched) : step_cycle(sched);
    }
    return id;
}
