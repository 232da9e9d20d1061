#include "sched/stages.h"

#include <string.h>

#include "sched/energy.h"

/* An Update reassesses seeds in turn until they had this many edges; the rest wait for the next. */
#define REASSESS_EDGES 20000000
/* In an eager cycle, the other seeds get at most so many visits for each favoured one. */
#define OTHERS_SHARE 0.25

static void enter(struct stages *stages, enum stage stage)
{
    stages->status->stage = stage;
    stages->stage_start = stages->now;
    stages->stage_first_cycle = stages->status->cycles;
}

static bool skips(struct stages *stages, const struct seed *seed)
{
    struct skip_factors factors = {
        .favoured = seed->favoured,
        .fuzzed = seed->history.visits,
        /* An eager schedule visits pending seeds first, so need not skip others for their sake. */
        .favoured_pending = stages->status->pending_favoured && !stages->settings->eager,
        .seeds = stages->status->seeds,
        .cycles = stages->status->cycles,
    };
    double chance = 1 - energy_skip_chance(factors);
    /* Seeds that differ only in their counts soon outnumber the favoured ten to one. */
    if (stages->settings->eager && !seed->favoured && stages->status->favoured)
        chance = MIN(chance, OTHERS_SHARE * stages->status->favoured /
                                 (stages->status->seeds - stages->status->favoured));
    return rng_unit(stages->rng) >= chance;
}

static unsigned choose_queue(struct stages *stages)
{
    uint32_t open = stages->ranking.filled;
    if (stages->settings->select == SELECT_UCBV)
        return bandit_choose(&stages->bandit, open);
    uint64_t count = __builtin_popcount(open);
    uint64_t index = stages->settings->select == SELECT_ALL ? stages->status->pulls % count
                                                            : rng_below(stages->rng, count);
    for (; index; index--)
        open &= open - 1; /* drops the lowest bit */
    return __builtin_ctz(open);
}

static void begin_pull(struct stages *stages)
{
    stages->status->queue = choose_queue(stages);
    const id_array *queue = &stages->ranking.queues[stages->status->queue];
    id_array members = stages->pull.members;
    array_reserve(&members, queue->count);
    memcpy(members.items, queue->items, queue->count * sizeof *queue->items);
    members.count = queue->count;
    stages->pull = (struct pull){.members = members};
}

static void end_pull(struct stages *stages)
{
    bandit_reward(&stages->bandit, stages->status->queue, (double)stages->pull.finds);
    stages->status->arms[stages->status->queue].pulls++;
    stages->status->pulls++;
    if (--stages->pulls_left)
        begin_pull(stages);
    else
        enter(stages, STAGE_EXPLORATION);
}

/* The next member of the queue being pulled, or SEED_NONE if this step brought none. */
static uint32_t step_pull(struct stages *stages)
{
    struct pull *pull = &stages->pull;
    struct span limit = stages->settings->pull;
    bool one_pass = !limit.executions && !limit.ns;
    if (one_pass ? pull->next == pull->members.count : span_used_up(limit, pull->spent)) {
        end_pull(stages);
        return SEED_NONE;
    }

    /* In a bounded pull, best first would reach only the head of the queue. */
    pull->next %= pull->members.count;
    uint32_t *next = &pull->members.items[pull->next];
    uint32_t *drawn =
        one_pass ? next : next + rng_below(stages->rng, pull->members.count - pull->next);
    uint32_t id = *drawn;
    *drawn = *next;
    *next = id;
    pull->next++;
    return stages->settings->skip_members && skips(stages, &stages->seeds->table.items[id])
               ? SEED_NONE
               : id;
}

static void reassess_seeds(struct stages *stages)
{
    size_t edges = 0;
    for (size_t done = 0; done < stages->seeds->table.count && edges < REASSESS_EDGES; done++) {
        uint32_t id = stages->reassess_cursor++ % stages->seeds->table.count;
        struct seed *seed = &stages->seeds->table.items[id];
        if (!seed->live)
            continue;
        stages->reassess(stages->context, id, seed->values);
        edges += (size_t)seed->values[PROPERTY_BIT_NUM];
    }
}

static void update(struct stages *stages)
{
    reassess_seeds(stages);
    array_each (seed, &stages->seeds->table) {
        seed_apply_history(seed);
        seed->history.updates++;
    }
    ranking_build(&stages->ranking, &stages->seeds->table,
                  ranking_capacity(stages->settings, stages->status->seeds));
    bandit_discount(&stages->bandit, stages->settings->discount);
    stages->status->top = stages->ranking.top;
    stages->status->iterations++;

    enter(stages, STAGE_EXPLOITATION);
    stages->pulls_left = stages->settings->pulls;
    begin_pull(stages);
}

static bool warm_up_is_over(struct stages *stages)
{
    const struct sched_settings *settings = stages->settings;
    if (settings->select == SELECT_OFF)
        return false;
    if (stages->status->iterations) /* it was, before the campaign was resumed */
        return true;
    if (span_used_up(settings->window, span_since(stages->window_start, stages->now))) {
        plateau_close_window(&stages->plateau, stages->window_finds);
        stages->window_start = stages->now;
        stages->window_finds = 0;
    }
    if (settings->warm_up_cycles &&
        (stages->cursor || stages->status->cycles < settings->warm_up_cycles))
        return false;
    return stages->plateau.reached ||
           span_used_up(settings->warm_up, span_since(stages->stage_start, stages->now));
}

static bool exploration_is_over(const struct stages *stages)
{
    uint32_t cycles = stages->settings->exploration_cycles;
    return (cycles && stages->status->cycles - stages->stage_first_cycle >= cycles) ||
           span_used_up(stages->settings->exploration,
                        span_since(stages->stage_start, stages->now));
}

/* The next seed of the cycle, or SEED_NONE if this step brought none. */
static uint32_t step_cycle(struct stages *stages)
{
    if (stages->cursor == stages->seeds->table.count) {
        stages->cursor = 0;
        stages->status->cycles++;
        stages->status->cycles_without_finds =
            stages->cycle_grew ? 0 : stages->status->cycles_without_finds + 1;
        stages->had_dry_cycle |= !stages->cycle_grew;
        stages->cycle_grew = false;
        return SEED_NONE;
    }
    const struct seed *seed = &stages->seeds->table.items[stages->cursor++];
    return seed->live && !skips(stages, seed) ? stages->cursor - 1 : SEED_NONE;
}

void stages_begin(struct stages *stages, struct span now)
{
    stages->stage_start = stages->window_start = now;
}

static bool update_is_due(struct stages *stages)
{
    if (stages->status->stage == STAGE_WARM_UP)
        return warm_up_is_over(stages);
    return stages->status->stage == STAGE_EXPLORATION && exploration_is_over(stages);
}

uint32_t stages_choose(struct stages *stages, struct span now)
{
    stages->now = now;
    bool eager = stages->settings->eager, after_pulled = stages->pulled;
    uint32_t id = SEED_NONE;
    while (id == SEED_NONE) {
        if (update_is_due(stages))
            update(stages);
        bool exploiting = stages->status->stage == STAGE_EXPLOITATION;
        if (!exploiting || eager)
            seeds_refresh_favoured(stages->seeds, now.ns);
        /* The queues are frozen, but a fresh find is the best seed there is. So in Exploitation
         * it may have every other visit, at no arm's cost and to no arm's credit. */
        bool pending_first =
            eager && stages->status->pending_favoured && (!exploiting || after_pulled);
        stages->pulled = exploiting && !pending_first;
        if (pending_first)
            id = seeds_take_waiting(stages->seeds, stages->rng);
        else
            id = exploiting ? step_pull(stages) : step_cycle(stages);
    }
    return id;
}

void stages_end_visit(struct stages *stages, struct span spent, uint64_t finds)
{
    stages->window_finds += finds;
    if (!stages->pulled)
        return;
    struct arm_totals *arm = &stages->status->arms[stages->status->queue];
    arm->executions += spent.executions;
    arm->ns += spent.ns;
    arm->finds += finds;
    stages->pull.spent.executions += spent.executions;
    stages->pull.spent.ns += spent.ns;
    stages->pull.finds += finds;
}

void stages_free(struct stages *stages)
{
    array_free(&stages->pull.members);
    ranking_free(&stages->ranking);
}
