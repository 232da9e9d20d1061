#include "fuzz/sources/reroll.h"

#include "fuzz/run/chances.h"

/* The pause between rounds grows by an eighth with each that finds nothing. */
#define FIRST_PAUSE_NS (500 * NS_PER_MS)
/* For a start-up that asked for no chance. It may have used AT_RANDOM or a new file's time. */
#define UNLIKELY_PAUSE_NS (30 * NS_PER_SECOND)
#define LONGEST_NS        (600 * NS_PER_SECOND)
#define PAUSE_GROWTH      8

/* Twice, since the share is half a percent. */
static void charge(struct reroll *reroll, uint64_t ns)
{
    uint64_t now = clock_ns();
    budget_spend(&reroll->budget, now, now + 2 * ns);
}

void reroll_open(struct reroll *reroll, uint64_t start_ns, uint64_t random_seed)
{
    reroll->rng = (struct rng){random_seed};
    bool drew = executor_status(reroll->executor).startup_drew;
    reroll->pause_ns = drew ? FIRST_PAUSE_NS : UNLIKELY_PAUSE_NS;
    reroll->due_ns = clock_ns() + reroll->pause_ns;
    reroll->budget = (struct budget){.percent = 1, .advance_ns = 300 * NS_PER_MS};
    /* So that a target with a slow start waits for its first round. */
    charge(reroll, start_ns);
}

/* Returns 1 for a find. */
static int run_entry(struct reroll *reroll, uint32_t id, struct error *error)
{
    const struct entry *entry = &reroll->corpus->entries.items[id];
    struct bytes input = {entry->data, entry->size};
    if (!input.data)
        return 0;
    struct run_result result;
    executor_set_timeout(reroll->executor, reroll->timeouts->limit_ns);
    int code = executor_run(reroll->executor, input, 0, &result, NULL, error);
    if (code)
        return code;
    charge(reroll, result.ns);
    if (!result.novel && result.outcome == reroll->wanted)
        return 0;
    struct origin origin = odometer_origin(reroll->odometer, "chance", id);
    return intake_judge(reroll->intake, input, &result, &origin, error);
}

/* Entries take turns, for as long again as the start has taken. Returns the number of finds. */
static int run_entries(struct reroll *reroll, uint64_t start_ns, struct error *error)
{
    size_t count = reroll->corpus->entries.count;
    uint64_t end = clock_ns() + start_ns;
    int finds = 0;
    for (size_t done = 0; done < count && clock_ns() < end; done++) {
        int found = run_entry(reroll, (uint32_t)(reroll->next_entry++ % count), error);
        if (found < 0)
            return found;
        finds += found;
    }
    return finds;
}

/* Any run makes the executor start the target under its new value. */
static int start_under(struct reroll *reroll, uint64_t chance, struct error *error)
{
    chances_replay(reroll->executor, chance);
    executor_set_timeout(reroll->executor, reroll->timeouts->work_ns);
    struct bytes input = {(const uint8_t *)"\n", 1};
    uint64_t started = clock_ns();
    int code = executor_run(reroll->executor, input, 0, &(struct run_result){0}, NULL, error);
    charge(reroll, clock_ns() - started);
    return code;
}

int reroll_if_due(struct reroll *reroll, struct error *error)
{
    uint64_t started = clock_ns(), home = executor_chance(reroll->executor);
    if (started < reroll->due_ns || home == CHANCE_REAL || !budget_allows(&reroll->budget, started))
        return 0;
    TIME_SCOPE(reroll->account, ACTIVITY_CALIBRATION);
    int code = start_under(reroll, chances_draw(&reroll->rng), error);
    int finds = code ? code : run_entries(reroll, clock_ns() - started, error);
    if (finds < 0)
        return finds;
    code = start_under(reroll, home, error);

    uint64_t longer = MIN(reroll->pause_ns + reroll->pause_ns / PAUSE_GROWTH, LONGEST_NS);
    reroll->pause_ns = finds ? FIRST_PAUSE_NS : longer;
    reroll->due_ns = clock_ns() + reroll->pause_ns;
    return code;
}
