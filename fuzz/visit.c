#include "fuzz/visit.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "forkserver/route.h"
#include "fuzz/mutate/message_trim.h"
#include "util/alloc.h"

/* A batch is sized to take about this long: the process switch is then lost in it, and a find is
 * known soon enough that few later mutants look new for the same reason. */
#define BATCH_NS (2 * NS_PER_MS)

/* Trimming a seed gets the time of so many typical runs, and a little more. */
#define TRIM_RUNS     300
#define TRIM_FLOOR_NS (10 * NS_PER_MS)
#define TRIM_BATCH_NS 100000

#define DONOR_TRIES 4

/* A function's mutants may outgrow their seed by this, and the first seeds by a byte for so many
 * runs that a find takes. */
#define GROWTH_BYTES  8
#define RUNS_FOR_BYTE 8

static struct entry *visited_entry(const struct visitor *visitor)
{
    return &visitor->queue->corpus->entries.items[visitor->queue->visited];
}

static struct origin origin_here(const struct visitor *visitor, const char *operation,
                                 unsigned depth)
{
    struct origin origin = odometer_origin(visitor->odometer, operation, visitor->queue->visited);
    origin.depth = depth;
    return origin;
}

static void keep_to_ascii(const struct visitor *visitor, uint8_t *buffer, size_t size)
{
    for (size_t i = 0; visitor->only_ascii && i < size; i++) {
        int letter = toascii(buffer[i]);
        buffer[i] = (uint8_t)(isprint(letter) || isspace(letter) ? letter : ' ');
    }
}

/* Add the input that has been written to the batch's `buffer`. */
static void add_to_batch(void *context, uint8_t *buffer, size_t size)
{
    const struct visitor *visitor = context;
    keep_to_ascii(visitor, buffer, size);
    executor_batch_add(visitor->executor, size);
}

static int run_batch(struct visitor *visitor, const char *operation, struct run_result *results,
                     struct error *error)
{
    executor_set_timeout(visitor->executor, visitor->timeouts->work_ns);
    struct origin origin = origin_here(visitor, operation, 0);
    return streaks_run_batch(&visitor->streaks, results, &origin, error);
}

/* Not inlined, so that the common run pays nothing for it. */
__attribute__((noinline)) static int judge(struct visitor *visitor, struct bytes input,
                                           const struct run_result *result, const char *operation,
                                           unsigned depth, struct error *error)
{
    struct origin origin = origin_here(visitor, operation, depth);
    int found = intake_judge(visitor->intake, input, result, &origin, error);
    int code = found < 0 ? found : monitor_tick_if_late(visitor->monitor, error);
    return code ? code : found;
}

/* Returns 1 for a find. */
static inline int take_result(struct visitor *visitor, struct bytes input,
                              const struct run_result *result, const char *operation,
                              unsigned depth, struct error *error)
{
    if (result->novel || result->outcome != visitor->wanted)
        return judge(visitor, input, result, operation, depth, error);
    struct queue *queue = visitor->queue;
    if (queue->heap_check)
        heap_check_sample(queue->heap_check, input, result->checksum, queue->visited,
                          executor_chance(visitor->executor));
    if (queue->fill_check)
        fill_check_sample(
            queue->fill_check,
            (struct waiting_input){input, queue->visited, executor_chance(visitor->executor)});
    return 0;
}

/* A stop has come in the middle of a batch's results. Keep the crashes among the rest, from `next`
 * on, and pass the stop on. */
static int set_rest_aside(struct visitor *visitor, const char *operation,
                          const struct run_result *results, int next, int count,
                          struct error *error)
{
    struct origin origin = origin_here(visitor, operation, 0);
    int code = 0;
    for (int i = next; !code && i < count; i++)
        code = intake_set_aside(visitor->intake, executor_batch_input(visitor->executor, (size_t)i),
                                &results[i], &origin, error);
    return code ? code : -EINTR;
}

/* Run inputs that are not havoc's. Returns the number of finds. */
static int run_inputs(struct visitor *visitor, const char *operation, const struct bytes *inputs,
                      size_t count, struct run_result *results, struct error *error)
{
    int finds = 0;
    for (size_t done = 0; done < count;) {
        executor_batch_clear(visitor->executor);
        uint8_t *buffer;
        for (size_t i = done;
             i < count && (buffer = executor_batch_buffer(visitor->executor, inputs[i].size));
             i++) {
            memcpy(buffer, inputs[i].data, inputs[i].size);
            add_to_batch(visitor, buffer, inputs[i].size);
        }
        int ran = run_batch(visitor, operation, results + done, error);
        if (ran < 0)
            return ran;
        sched_charge(visitor->queue->sched, (uint64_t)ran);
        const struct run_result *batch = results + done;
        done += (size_t)ran;
        for (int i = 0; i < ran; i++) {
            struct bytes input = executor_batch_input(visitor->executor, (size_t)i);
            int found = take_result(visitor, input, &batch[i], operation, 0, error);
            if (found == -EINTR)
                return set_rest_aside(visitor, operation, batch, i + 1, ran, error);
            if (found < 0)
                return found;
            finds += found;
        }
        int code = monitor_tick(visitor->monitor, error);
        if (code)
            return code;
    }
    return finds;
}

static int try_trimmed(void *context, const struct bytes *inputs, size_t count, struct error *error)
{
    struct visitor *visitor = context;
    struct run_result results[TRIM_BATCH_LIMIT];
    int code = run_inputs(visitor, "trim", inputs, count, results, error);
    struct entry *entry = visited_entry(visitor);
    for (size_t i = 0; code >= 0 && i < count; i++) {
        if (results[i].outcome == visitor->wanted && results[i].checksum == entry->checksum) {
            entry->ns = MIN(entry->ns, results[i].ns);
            return (int)i;
        }
    }
    return code < 0 ? code : (int)count;
}

static int trim(struct visitor *visitor, const struct visit *visit, struct bytes *seed,
                struct error *error)
{
    uint32_t id = visitor->queue->visited;
    if (visitor->no_trim || visited_entry(visitor)->varies)
        return 0;
    TIME_SCOPE(visitor->account, ACTIVITY_TRIMMING);
    AUTO_FREE uint8_t *data = alloc_copy(seed->data, seed->size);
    size_t size = seed->size, focus = visited_entry(visitor)->focus;
    struct trim_options how = {
        visitor->min_size,
        clock_ns() + TRIM_FLOOR_NS + TRIM_RUNS * visit->typical_ns,
        MIN(TRIM_BATCH_NS / (visited_entry(visitor)->ns + 1) + 1, TRIM_BATCH_LIMIT),
        &focus,
        try_trimmed,
        visitor,
    };
    int code = (visitor->messages ? message_trim : trim_input)(data, &size, &how, error);
    if (code || size == seed->size)
        return code;
    if ((code = corpus_trim(visitor->queue->corpus, id, (struct bytes){data, size}, error)))
        return code;
    visited_entry(visitor)->focus = focus;
    sched_revise(visitor->queue->sched, id, size, visited_entry(visitor)->ns);
    return corpus_load(visitor->queue->corpus, id, seed, error);
}

static int try_solutions(void *context, const struct bytes *inputs, size_t count,
                         struct run_result *results, struct error *error)
{
    struct visitor *visitor = context;
    visitor->odometer->solver_runs = solver_logged_runs(visitor->solver);
    int finds = run_inputs(visitor, "solve", inputs, count, results, error);
    if (finds >= 0) {
        visitor->stats->solver_execs += count;
        visitor->stats->solver_finds += (uint64_t)finds;
    }
    return finds;
}

/* Reading a file for one mutation would cost more than it gives. */
static struct bytes pick_donor(void *context)
{
    struct visitor *visitor = context;
    for (int tries = 0; tries < DONOR_TRIES; tries++) {
        uint32_t id = sched_donor(visitor->queue->sched);
        const struct entry *entry = &visitor->queue->corpus->entries.items[id];
        if (entry->data && id != visitor->queue->visited)
            return (struct bytes){entry->data, entry->size};
    }
    return (struct bytes){0};
}

static int try_replacing(struct visitor *visitor, uint32_t old, struct bytes input,
                         const struct run_result *result, unsigned depth, struct error *error)
{
    uint64_t started = clock_ns();
    if (!budget_allows(&visitor->replacements, started))
        return 0;
    TIME_SCOPE(visitor->account, ACTIVITY_REPLACING);
    struct origin origin = origin_here(visitor, "havoc", depth);
    int code = intake_replace(visitor->intake, old, input, result, &origin, error);
    budget_spend(&visitor->replacements, started, clock_ns());
    return code;
}

static int take_mutant(struct visitor *visitor, size_t index, const struct run_result *result,
                       struct mutation mutation, struct error *error)
{
    struct bytes input = executor_batch_input(visitor->executor, index);
    struct mutant mutant = {result->checksum, result->ns, input.size,
                            result->outcome == visitor->wanted};
    uint32_t old = sched_observe(visitor->queue->sched, &mutant);
    if (old != SEED_NONE && !result->novel)
        return try_replacing(visitor, old, input, result, mutation.depth, error);
    const char *operation = mutation.depth ? "havoc" : "custom";
    int found = take_result(visitor, input, result, operation, mutation.depth, error);
    if (found > 0 && mutation.depth)
        mopt_credit(visitor->mopt, mutation);
    return MIN(found, 0);
}

/* Now and then, run a batch's last mutant in a fresh worker too. */
static int audit(struct visitor *visitor, size_t index, const struct run_result *result,
                 uint64_t now, struct error *error)
{
    if (result->outcome != visitor->wanted || !budget_allows(&visitor->audits, now))
        return 0;
    TIME_SCOPE(visitor->account, ACTIVITY_RESET_CHECK);
    struct origin origin = origin_here(visitor, "havoc", 0);
    int code = intake_audit(visitor->intake, executor_batch_input(visitor->executor, index), result,
                            &origin, error);
    budget_spend(&visitor->audits, now,
                 now + novelty_fresh_cost(visitor->queue->novelty, clock_ns() - now));
    return MIN(code, 0);
}

/* Fill the batch with up to `count` mutants. Those of a harness's own mutator have no depth. */
static int make_mutants(struct visitor *visitor, struct bytes seed, const struct visit *visit,
                        size_t capacity, struct mutation *mutations, uint32_t count,
                        struct error *error)
{
    executor_batch_clear(visitor->executor);
    int made = visitor->own_mutator
                   ? own_mutator_fill(visitor->own_mutator, seed, visit, count, error)
                   : 0;
    if (made) {
        memset(mutations, 0, EXECUTOR_BATCH_LIMIT * sizeof *mutations);
        return MIN(made, 0);
    }
    uint8_t *buffer;
    for (uint32_t i = 0; i < count && (buffer = executor_batch_buffer(visitor->executor, capacity));
         i++)
        add_to_batch(visitor, buffer,
                     visitor->messages
                         ? message_havoc_mutate(visitor->messages, buffer, &mutations[i])
                         : havoc_mutate(visitor->havoc, buffer, &mutations[i]));
    return 0;
}

static int run_mutants(struct visitor *visitor, struct bytes seed, const struct visit *visit,
                       struct error *error)
{
    size_t focus = visited_entry(visitor)->focus;
    size_t capacity = visitor->messages ? message_havoc_begin(visitor->messages, seed, focus, visit)
                                        : havoc_begin(visitor->havoc, seed, focus, visit);
    struct mutation mutations[EXECUTOR_BATCH_LIMIT] = {0};
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    uint64_t each_ns = visited_entry(visitor)->ns;
    for (;;) {
        uint64_t started = clock_ns(), left = monitor_executions_left(visitor->monitor);
        uint64_t fit = MIN(BATCH_NS / (each_ns + 1) + 1, EXECUTOR_BATCH_LIMIT);
        uint32_t count =
            sched_grant(visitor->queue->sched, started, (uint32_t)MAX(MIN(fit, left), 1));
        if (!count)
            return 0;
        int code = make_mutants(visitor, seed, visit, capacity, mutations, count, error);
        if (code)
            return code;
        visit_chance_next_batch(&visitor->chance);
        int ran = run_batch(visitor, "havoc", results, error);
        if (ran <= 0)
            return ran;
        uint64_t now = clock_ns();
        each_ns = (each_ns + (now - started) / (uint64_t)ran) / 2;

        for (int i = 0; !code && i < ran; i++) {
            code = take_mutant(visitor, (size_t)i, &results[i], mutations[i], error);
            if (code == -EINTR)
                return set_rest_aside(visitor, "havoc", results, i + 1, ran, error);
        }
        if (code || (code = audit(visitor, (size_t)ran - 1, &results[ran - 1], now, error)) ||
            (code = monitor_tick(visitor->monitor, error)))
            return code;
    }
}

/* A call takes time in proportion to its input, with hardly any fixed cost. So mutants stay short
 * for as long as short ones find much. */
static size_t size_limit(struct visitor *visitor, const struct visit *visit, size_t seed_size)
{
    if (executor_point(visitor->executor)->route->kind != ROUTE_FUNCTION)
        return 0;
    if (!visitor->longest_seed)
        array_each (entry, &visitor->queue->corpus->entries)
            visitor->longest_seed = MAX(visitor->longest_seed, entry->size);
    size_t earned = visit->find_ns / (visit->typical_ns + 1) / RUNS_FOR_BYTE;
    return MAX(visitor->longest_seed + earned, seed_size) + GROWTH_BYTES;
}

int visit_next(struct visitor *visitor, struct error *error)
{
    struct visit visit = sched_next(visitor->queue->sched, clock_ns());
    visitor->stats->cur_item = visitor->queue->visited = visit.seed;
    timeouts_set_work(visitor->timeouts, visited_entry(visitor)->ns,
                      novelty_totals(visitor->queue->novelty)->cold_ns);
    struct bytes seed;
    int code = corpus_load(visitor->queue->corpus, visit.seed, &seed, error);
    executor_set_timeout(visitor->executor, visitor->timeouts->work_ns);
    if (!code)
        code = visit_chance_begin(&visitor->chance, visited_entry(visitor), seed, error);
    if (!code && visit.trim)
        code = trim(visitor, &visit, &seed, error);
    if (!code && visitor->solver) {
        TIME_SCOPE(visitor->account, ACTIVITY_SOLVING);
        code = solver_visit(visitor->solver, &visit, seed, visitor->chance.own, error);
        visitor->odometer->solver_runs = solver_logged_runs(visitor->solver);
    }
    visit.size_limit = code ? 0 : size_limit(visitor, &visit, seed.size);
    if (!code)
        code = run_mutants(visitor, seed, &visit, error);
    visitor->queue->visited = SEED_NONE;
    return code;
}

void visitor_open(struct visitor *visitor, const struct executor_options *solving, struct rng *rng,
                  const struct notes *notes)
{
    visitor->audits = (struct budget){.percent = 1, .advance_ns = 20 * NS_PER_MS};
    visitor->replacements = (struct budget){.percent = 2, .advance_ns = 20 * NS_PER_MS};
    struct havoc_options havoc = {
        .min_size = visitor->min_size,
        .max_size = visitor->max_size,
        .random_seed = rng_next(rng),
        .dictionary = visitor->queue->dictionary,
        .mopt = visitor->mopt,
        .donor = pick_donor,
        .context = visitor,
    };
    visitor->havoc = havoc_create(&havoc);
    if (visitor->opened_with->target->port)
        visitor->messages = message_havoc_create(&havoc);
    visitor->own_mutator = own_mutator_create(&(struct own_mutator_options){
        visitor->executor, visitor->opened_with, havoc, notes, add_to_batch});
    visitor->chance = visit_chance_make(visitor->executor, rng_next(rng));
    visitor->streaks = (struct streaks){visitor->executor, visitor->intake};
    if (!solving)
        return;
    visitor->solver = solver_create(&(struct solver_options){
        .executor = *solving,
        .min_size = visitor->min_size,
        .max_size = visitor->max_size,
        .has_messages = visitor->messages,
        .random_seed = rng_next(rng),
        .dictionary = visitor->queue->dictionary,
        .account = visitor->account,
        .notes = *notes,
        .try_inputs = try_solutions,
        .context = visitor,
    });
}

void visitor_close(struct visitor *visitor)
{
    if (visitor->solver)
        solver_destroy(visitor->solver);
    message_havoc_destroy(visitor->messages);
    streaks_free(&visitor->streaks);
    own_mutator_destroy(visitor->own_mutator);
    if (visitor->havoc)
        havoc_destroy(visitor->havoc);
}
