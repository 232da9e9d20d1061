/* visit.c: fuzzes one seed: trims it, lets the solver at it, and runs batches of its mutants. */
#include <string.h>

#include "fuzz/campaign_parts.h"
#include "fuzz/mutate/trim.h"
#include "util/alloc.h"
#include "util/clock.h"

/* A batch is sized to take about this long: the process switch is then lost in it, and a find is
 * known soon enough that few later mutants look new for the same reason. */
#define BATCH_NS (2 * NS_PER_MS)

/* Waiting for a timeout costs as much as a hundred mutants even at the floor. */
#define WORK_FLOOR_NS (2 * NS_PER_MS)
#define WORK_FACTOR   5

/* Trimming a seed gets the time of so many typical runs, and a little more. */
#define TRIM_RUNS     300
#define TRIM_FLOOR_NS (10 * NS_PER_MS)
#define TRIM_BATCH_NS 100000

#define DONOR_TRIES 4

/* The run after a timeout has a new worker, and must not time out for that reason. */
static uint64_t work_timeout(const struct campaign *campaign, uint64_t seed_ns)
{
    uint64_t wanted = seed_ns * WORK_FACTOR + novelty_totals(campaign->novelty)->cold_ns * 3;
    return MIN(MAX(wanted, WORK_FLOOR_NS), campaign->timeouts.limit_ns);
}

static int run_batch(struct campaign *campaign, struct run_result *results, struct error *error)
{
    executor_set_timeout(campaign->executor, campaign->timeouts.work_ns);
    return executor_batch_run(campaign->executor, results, error);
}

/* Returns 1 for a find. */
static inline int take_result(struct campaign *campaign, struct bytes input,
                              const struct run_result *result, const struct origin *origin,
                              struct error *error)
{
    if (result->novel || result->outcome != campaign->wanted) {
        int found = intake_judge(campaign, input, result, origin, error);
        int code = found < 0 ? found : monitor_tick_if_late(campaign, error);
        return code ? code : found;
    }
    if (campaign->faults.heap_check)
        heap_check_sample(campaign->faults.heap_check, input, result->checksum, campaign->visited);
    return 0;
}

/* Run inputs that are not havoc's. Returns the number of finds. */
static int run_inputs(struct campaign *campaign, const char *operation, const struct bytes *inputs,
                      size_t count, struct run_result *results, struct error *error)
{
    struct origin origin = {campaign->visited, operation};
    int finds = 0;
    for (size_t done = 0; done < count;) {
        executor_batch_clear(campaign->executor);
        uint8_t *buffer;
        for (size_t i = done;
             i < count && (buffer = executor_batch_buffer(campaign->executor, inputs[i].size));
             i++) {
            memcpy(buffer, inputs[i].data, inputs[i].size);
            executor_batch_add(campaign->executor, inputs[i].size);
        }
        int ran = run_batch(campaign, results + done, error);
        if (ran < 0)
            return ran;
        sched_charge(campaign->sched, (uint64_t)ran);
        for (size_t end = done + (size_t)ran; done < end; done++) {
            int found = take_result(campaign, inputs[done], &results[done], &origin, error);
            if (found < 0)
                return found;
            finds += found;
        }
        int code = monitor_tick(campaign, error);
        if (code)
            return code;
    }
    return finds;
}

static int try_trimmed(void *context, const struct bytes *inputs, size_t count, struct error *error)
{
    struct campaign *campaign = context;
    struct run_result results[TRIM_BATCH_LIMIT];
    int code = run_inputs(campaign, "trim", inputs, count, results, error);
    struct entry *entry = &campaign->corpus.entries.items[campaign->visited];
    for (size_t i = 0; code >= 0 && i < count; i++) {
        if (results[i].outcome == campaign->wanted && results[i].checksum == entry->checksum) {
            entry->ns = MIN(entry->ns, results[i].ns);
            return (int)i;
        }
    }
    return code < 0 ? code : (int)count;
}

static int trim(struct campaign *campaign, const struct visit *visit, struct bytes *seed,
                struct error *error)
{
    uint32_t id = campaign->visited;
    if (campaign->options->no_trim || campaign->corpus.entries.items[id].varies)
        return 0;
    TIME_SCOPE(&campaign->account, ACTIVITY_TRIMMING);
    AUTO_FREE uint8_t *data = alloc_copy(seed->data, seed->size);
    size_t size = seed->size, focus = campaign->corpus.entries.items[id].focus;
    struct trim_options how = {
        campaign->options->min_size,
        clock_ns() + TRIM_FLOOR_NS + TRIM_RUNS * visit->typical_ns,
        MIN(TRIM_BATCH_NS / (campaign->corpus.entries.items[id].ns + 1) + 1, TRIM_BATCH_LIMIT),
        &focus,
        try_trimmed,
        campaign,
    };
    int code = trim_input(data, &size, &how, error);
    if (code || size == seed->size)
        return code;
    if ((code = corpus_trim(&campaign->corpus, id, (struct bytes){data, size}, error)))
        return code;
    campaign->corpus.entries.items[id].focus = focus;
    sched_revise(campaign->sched, id, size, campaign->corpus.entries.items[id].ns);
    return corpus_load(&campaign->corpus, id, seed, error);
}

int visit_try_inputs(void *context, const struct bytes *inputs, size_t count,
                     struct run_result *results, struct error *error)
{
    struct campaign *campaign = context;
    int finds = run_inputs(campaign, "solve", inputs, count, results, error);
    if (finds >= 0) {
        campaign->stats.solver_execs += count;
        campaign->stats.solver_finds += (uint64_t)finds;
    }
    return finds;
}

/* Reading a file for one mutation would cost more than it gives. */
struct bytes visit_donor(void *context)
{
    struct campaign *campaign = context;
    for (int tries = 0; tries < DONOR_TRIES; tries++) {
        uint32_t id = sched_donor(campaign->sched);
        const struct entry *entry = &campaign->corpus.entries.items[id];
        if (entry->data && id != campaign->visited)
            return (struct bytes){entry->data, entry->size};
    }
    return (struct bytes){0};
}

static int try_replacing(struct campaign *campaign, uint32_t old, struct bytes input,
                         const struct run_result *result, const struct origin *origin,
                         struct error *error)
{
    uint64_t started = clock_ns();
    if (!budget_allows(&campaign->replacements, started))
        return 0;
    TIME_SCOPE(&campaign->account, ACTIVITY_REPLACING);
    int code = intake_replace(campaign, old, input, result, origin, error);
    budget_spend(&campaign->replacements, started, clock_ns());
    return code;
}

static int take_mutant(struct campaign *campaign, size_t index, const struct run_result *result,
                       struct mutation mutation, struct error *error)
{
    struct bytes input = executor_batch_input(campaign->executor, index);
    struct origin origin = {campaign->visited, "havoc", mutation.depth};
    struct mutant mutant = {result->checksum, result->ns, input.size,
                            result->outcome == campaign->wanted};
    uint32_t old = sched_observe(campaign->sched, &mutant);
    if (old != SEED_NONE && !result->novel)
        return try_replacing(campaign, old, input, result, &origin, error);
    int found = take_result(campaign, input, result, &origin, error);
    if (found > 0)
        mopt_credit(&campaign->mopt, mutation);
    return MIN(found, 0);
}

/* Now and then, run a batch's last mutant in a fresh worker too. */
static int audit(struct campaign *campaign, size_t index, const struct run_result *result,
                 uint64_t now, struct error *error)
{
    if (result->outcome != campaign->wanted || !budget_allows(&campaign->audits, now))
        return 0;
    TIME_SCOPE(&campaign->account, ACTIVITY_RESET_CHECK);
    int code = intake_audit(campaign, executor_batch_input(campaign->executor, index), result,
                            &(struct origin){campaign->visited, "havoc"}, error);
    budget_spend(&campaign->audits, now, clock_ns());
    return MIN(code, 0);
}

static int run_mutants(struct campaign *campaign, size_t capacity, struct error *error)
{
    struct mutation mutations[EXECUTOR_BATCH_LIMIT] = {0};
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    struct executor *executor = campaign->executor;
    uint64_t each_ns = campaign->corpus.entries.items[campaign->visited].ns;
    for (;;) {
        uint64_t started = clock_ns(), left = monitor_executions_left(campaign);
        uint64_t fit = MIN(BATCH_NS / (each_ns + 1) + 1, EXECUTOR_BATCH_LIMIT);
        uint32_t count = sched_grant(campaign->sched, started, (uint32_t)MAX(MIN(fit, left), 1));
        if (!count)
            return 0;
        executor_batch_clear(executor);
        uint8_t *buffer;
        for (uint32_t i = 0; i < count && (buffer = executor_batch_buffer(executor, capacity)); i++)
            executor_batch_add(executor, havoc_mutate(campaign->havoc, buffer, &mutations[i]));
        int ran = run_batch(campaign, results, error), code = 0;
        if (ran <= 0)
            return ran;
        uint64_t now = clock_ns();
        each_ns = (each_ns + (now - started) / (uint64_t)ran) / 2;

        for (int i = 0; !code && i < ran; i++)
            code = take_mutant(campaign, (size_t)i, &results[i], mutations[i], error);
        if (code || (code = audit(campaign, (size_t)ran - 1, &results[ran - 1], now, error)) ||
            (code = monitor_tick(campaign, error)))
            return code;
    }
}

int visit_next(struct campaign *campaign, struct error *error)
{
    struct visit visit = sched_next(campaign->sched, clock_ns());
    campaign->stats.cur_item = campaign->visited = visit.seed;
    campaign->timeouts.work_ns =
        work_timeout(campaign, campaign->corpus.entries.items[visit.seed].ns);
    struct bytes seed;
    int code = corpus_load(&campaign->corpus, visit.seed, &seed, error);
    if (!code && visit.trim)
        code = trim(campaign, &visit, &seed, error);
    if (!code && campaign->solver) {
        TIME_SCOPE(&campaign->account, ACTIVITY_SOLVING);
        code = solver_visit(campaign->solver, &visit, seed, error);
    }
    size_t focus = campaign->corpus.entries.items[visit.seed].focus;
    if (!code)
        code = run_mutants(campaign, havoc_begin(campaign->havoc, seed, focus, &visit), error);
    campaign->visited = SEED_NONE;
    return code;
}
