#include "fuzz/mutate/own_mutator.h"

#include <errno.h>
#include <string.h>

#include "forkserver/caller/table.h"
#include "forkserver/function_route.h"
#include "forkserver/harness.h"
#include "util/alloc.h"

#define LEAST_CAPACITY (4 * KIB) /* libFuzzer's, on which mutators rely */
#define ROUND_LIMIT    4
/* After so many calls in a row that do not return, it is given up. */
#define FAILURE_LIMIT 512

struct own_mutator {
    struct tracer tracer; /* serves the requests of the calls */
    struct own_mutator_options options;
    bool mutates, crosses;
    struct rng rng;
    struct havoc *havoc;
    const struct visit *visit;

    struct target target;
    struct program *program;
    struct executor *executor; /* NULL until it is needed */
    struct mutator_request *request;
    int delivered;
    unsigned failures;
    bool has_failed, given_up;
};

static int attach(struct tracer *tracer, const struct snapshot *snapshot, struct error *error)
{
    (void)error;
    ((struct own_mutator *)tracer)->request = (void *)snapshot->channel->reports.tracer;
    return 0;
}

static void take_result(struct own_mutator *mutator, struct bytes mutant)
{
    const struct own_mutator_options *options = &mutator->options;
    uint8_t *buffer = executor_batch_buffer(options->executor, mutant.size);
    if (!buffer || mutant.size < options->havoc.min_size || mutant.size > options->havoc.max_size)
        return;
    memcpy(buffer, mutant.data, mutant.size);
    options->add(options->havoc.context, buffer, mutant.size);
    mutator->delivered++;
}

static int serve(struct tracer *tracer, struct error *error)
{
    (void)error;
    struct own_mutator *mutator = (struct own_mutator *)tracer;
    struct mutator_request *request = mutator->request;
    size_t capacity = LOAD(request->capacity), size = LOAD(request->size);
    capacity = MIN(capacity, MUTATOR_SIZE_LIMIT);
    struct bytes input = {request->data, MIN(size, capacity)};
    if (request->is_result) {
        take_result(mutator, input);
    } else if (capacity) {
        AUTO_FREE uint8_t *copy = alloc_copy(input.data, input.size);
        request->size = (uint32_t)havoc_change(mutator->havoc, (struct bytes){copy, input.size},
                                               mutator->visit, request->data, capacity);
    }
    return 0;
}

static bool has_function(const struct program *program, const char *name)
{
    for (uint32_t i = 0; i < program_module_count(program); i++)
        if (harness_find(program_module(program, i), name).start)
            return true;
    return false;
}

struct own_mutator *own_mutator_create(const struct own_mutator_options *options)
{
    const struct executor_options *campaign = options->opened_with;
    if (executor_point(options->executor)->route->kind != ROUTE_FUNCTION)
        return NULL;
    bool mutates = has_function(campaign->program, "LLVMFuzzerCustomMutator");
    bool crosses = has_function(campaign->program, "LLVMFuzzerCustomCrossOver");
    if (!mutates && !crosses)
        return NULL;
    notes_say(options->notes, "using the harness's own %s",
              !crosses  ? "mutator"
              : mutates ? "mutator and cross-over"
                        : "cross-over");
    struct own_mutator *mutator = alloc_zeroed(1, sizeof *mutator);
    *mutator = (struct own_mutator){
        .tracer = {.name = "mutator", .attach = attach, .serve = serve},
        .options = *options,
        .mutates = mutates,
        .crosses = crosses,
        .rng = {~options->havoc.random_seed},
        .havoc = havoc_create(&options->havoc),
        .target = *campaign->target,
        .program = program_create(NULL),
    };
    mutator->target.route = &mutator_route;
    return mutator;
}

void own_mutator_destroy(struct own_mutator *mutator)
{
    if (!mutator)
        return;
    executor_close(mutator->executor);
    program_destroy(mutator->program);
    havoc_destroy(mutator->havoc);
    free(mutator);
}

static int give_up(struct own_mutator *mutator, const char *reason)
{
    notes_say(mutator->options.notes, "going on without the harness's own mutator: %s", reason);
    mutator->given_up = true;
    return 0;
}

static int open_executor(struct own_mutator *mutator, struct error *error)
{
    struct executor_options options = *mutator->options.opened_with;
    options.target = &mutator->target;
    options.program = mutator->program;
    options.tracer = &mutator->tracer;
    int code = executor_open(&mutator->executor, &options, error);
    return !code || code == -EINTR ? code : give_up(mutator, error->message);
}

/* Returns whether there was room. */
static bool add_job(struct own_mutator *mutator, struct bytes seed, size_t capacity)
{
    const struct havoc_options *havoc = &mutator->options.havoc;
    struct rng *rng = &mutator->rng;
    struct bytes other = {0};
    if (mutator->crosses && (!mutator->mutates || !rng_below(rng, 3))) {
        other = havoc->donor(havoc->context);
        other = other.size && other.size <= capacity ? other : seed;
    }
    uint64_t rounds = rng_below(rng, ROUND_LIMIT) + !other.size;
    struct mutator_job job = {(uint32_t)seed.size, (uint32_t)other.size,
                              mutator->mutates ? (uint32_t)rounds : 0, (uint32_t)capacity,
                              (uint32_t)rng_next(rng)};
    size_t size = sizeof job + seed.size + other.size;
    uint8_t *buffer = executor_batch_buffer(mutator->executor, size);
    if (!buffer)
        return false;
    uint8_t *end = mempcpy(mempcpy(buffer, &job, sizeof job), seed.data, seed.size);
    if (other.size)
        memcpy(end, other.data, other.size);
    executor_batch_add(mutator->executor, size);
    return true;
}

static void note_result(struct own_mutator *mutator, const struct run_result *result)
{
    mutator->failures = result->outcome == OUTCOME_EXIT ? 0 : mutator->failures + 1;
    if (mutator->failures && !mutator->has_failed)
        notes_say(mutator->options.notes, "the harness's own mutator %s on an input of the queue",
                  result->outcome == OUTCOME_CRASH ? "crashes" : "hangs or passes a limit");
    mutator->has_failed |= mutator->failures != 0;
    /* Each hang costs a timeout. */
    if (result->outcome == OUTCOME_TIMEOUT)
        mutator->failures += FAILURE_LIMIT / 4;
}

/* Havoc keeps a share, since it also finds what a mutator's author has not thought of. */
static bool has_turn(struct own_mutator *mutator)
{
    return !mutator->given_up && rng_below(&mutator->rng, 4) < (mutator->mutates ? 3U : 1U);
}

int own_mutator_fill(struct own_mutator *mutator, struct bytes seed, const struct visit *visit,
                     size_t count, struct error *error)
{
    size_t capacity = MIN(MAX(2 * seed.size, LEAST_CAPACITY), mutator->options.havoc.max_size);
    capacity = MIN(capacity, MUTATOR_SIZE_LIMIT);
    if (seed.size > capacity || !has_turn(mutator))
        return 0;
    int code = mutator->executor ? 0 : open_executor(mutator, error);
    if (!mutator->executor)
        return code;
    executor_batch_clear(mutator->executor);
    while (count-- && add_job(mutator, seed, capacity))
        continue;
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    mutator->visit = visit;
    mutator->delivered = 0;
    int ran = executor_batch_run(mutator->executor, results, error);
    if (ran < 0)
        return ran;
    for (int i = 0; i < ran; i++)
        note_result(mutator, &results[i]);
    if (mutator->failures >= FAILURE_LIMIT)
        give_up(mutator, "it keeps failing");
    return mutator->delivered;
}
