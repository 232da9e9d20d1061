#include "fuzz/visit_chance.h"

#include "util/clock.h"

#define BATCHES_PER_CHANGE 4
/* Another start-up gives a run other bytes too, so its coins have to fall the same way again. */
#define CHEAP_TRIES 8

struct visit_chance visit_chance_make(struct executor *executor, uint64_t random_seed)
{
    return (struct visit_chance){
        .executor = executor,
        .rng = {random_seed},
        .first_visits = {.percent = 3, .advance_ns = 500 * NS_PER_MS},
        .later_visits = {.percent = 1, .advance_ns = 50 * NS_PER_MS},
    };
}

/* Look for a value that gives the entry its path under the present start-up. Returns 1 if the entry
 * now has one. */
static int find_cheap_value(struct visit_chance *chance, struct entry *entry, struct bytes seed,
                            struct error *error)
{
    struct executor *executor = chance->executor;
    uint32_t startup = chance_startup(executor_chance(executor)) + 1U;
    if (entry->failed_startup == startup)
        return 0;
    uint64_t value = chances_nearest(executor, entry->chance);
    for (int tries = 0; tries < CHEAP_TRIES; tries++) {
        struct run_result result;
        executor_set_chance(executor, value);
        int code = executor_run(executor, seed, 0, &result, NULL, error);
        if (code)
            return code;
        if (result.checksum == entry->checksum || entry->varies) {
            entry->chance = value;
            return 1;
        }
        value = executor_vary_chance(executor, &chance->rng);
    }
    entry->failed_startup = startup;
    return 0;
}

static int restart_for(struct visit_chance *chance, const struct entry *entry, struct bytes seed,
                       struct error *error)
{
    struct executor *executor = chance->executor;
    struct budget *budget = entry->awaits_visit ? &chance->first_visits : &chance->later_visits;
    uint64_t started = clock_ns();
    if (!budget_allows(budget, started)) {
        executor_set_chance(executor, chances_nearest(executor, entry->chance));
        return 0;
    }
    chances_replay(executor, entry->chance);
    int code = executor_run(executor, seed, 0, &(struct run_result){0}, NULL, error);
    budget_spend(budget, started, clock_ns());
    return code;
}

int visit_chance_begin(struct visit_chance *chance, struct entry *entry, struct bytes seed,
                       struct error *error)
{
    struct executor *executor = chance->executor;
    int fits = 1, code = 0;
    if (executor_chance_restarts(executor, chances_for_input(executor, entry->chance)))
        fits = find_cheap_value(chance, entry, seed, error);
    if (fits < 0)
        return fits;
    if (fits)
        chances_replay(executor, entry->chance);
    else
        code = restart_for(chance, entry, seed, error);
    entry->awaits_visit = false;
    chance->own = executor_chance(executor);
    return code;
}

void visit_chance_next_batch(struct visit_chance *chance)
{
    struct executor *executor = chance->executor;
    bool change = rng_below(&chance->rng, BATCHES_PER_CHANGE) == 0;
    chances_replay(executor, change ? executor_vary_chance(executor, &chance->rng) : chance->own);
}
