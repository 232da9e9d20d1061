#include "forkserver/executor.h"

#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "forkserver/watchdog.h"
#include "util/alloc.h"
#include "util/clock.h"

#define SINGLE_JOB      EXECUTOR_BATCH_LIMIT
#define INPUT_ALIGNMENT 64
#define DATE_SPREAD     1024 /* seconds ahead, so that no file seems to come from the future */
#define SERVE_REPEATS   64   /* of one input, asked for while it runs */
#define COLLECT_REPEATS 6    /* and after it has run */
#define CHANCE_REPEATS  2    /* for a loss that comes by chance */

_Static_assert(SINGLE_JOB < JOB_LIMIT, "a single run has a job beside the batch");
_Static_assert(EXECUTOR_BATCH_LIMIT <= AGENT_MARK_COUNT, "each job of a batch has its own mark");

struct executor {
    struct executor_options options; /* with our own copy of the sample */
    struct snapshot_process process;
    struct ticks ticks;
    uint64_t sleep_limit_ns;
    bool needs_new_worker;
    bool allows_streaks;
    uint32_t batch_count, batch_size;
    bool unsettled[EXECUTOR_BATCH_LIMIT]; /* by job: the tracer has no result for it */
    ARRAY(struct hit) hits;
    uint64_t runs, earlier_workers;
    char fork_reason[128];
};

int executor_open(struct executor **out, const struct executor_options *options,
                  struct error *error)
{
    struct executor *executor = alloc_zeroed(1, sizeof *executor);
    executor->ticks = ticks_begin();
    executor->options = *options;
    executor->sleep_limit_ns = options->timeout_ns;
    executor->options.sample.data = alloc_copy(options->sample.data, options->sample.size);
    int code = snapshot_process_open(&executor->process, &executor->options, error);
    if (code || (code = snapshot_process_start(&executor->process, &executor->options, error))) {
        executor_close(executor);
        executor = NULL;
    }
    *out = executor;
    return code;
}

void executor_close(struct executor *executor)
{
    if (!executor)
        return;
    snapshot_process_close(&executor->process);
    array_free(&executor->hits);
    free((void *)executor->options.sample.data);
    free(executor);
}

/* The next run starts the target anew. */
static void discard_process(struct executor *executor)
{
    struct reports *reports = &executor->process.channel->reports;
    snapshot_process_stop(&executor->process);
    executor->earlier_workers += reports->guard == CHANNEL_GUARD ? reports->workers : 1;
    reports->workers = 0;
}

void executor_set_timeout(struct executor *executor, uint64_t ns)
{
    executor->options.timeout_ns = ns;
}

void executor_set_sleep_limit(struct executor *executor, uint64_t ns)
{
    executor->sleep_limit_ns = ns;
}

void executor_set_chance(struct executor *executor, uint64_t chance)
{
    executor->options.chance = chance;
}

uint64_t executor_chance(const struct executor *executor)
{
    return executor->options.chance;
}

bool executor_chance_restarts(const struct executor *executor, uint64_t chance)
{
    return !world_start_fits(&executor->process.world, chance);
}

uint64_t executor_vary_chance(const struct executor *executor, struct rng *rng)
{
    const struct world *start = &executor->process.world;
    if (start->chance == CHANCE_REAL)
        return CHANCE_REAL;
    uint32_t date = start->read_date ? chance_date(start->chance)
                                     : (uint32_t)(time(NULL) + rng_below(rng, DATE_SPREAD));
    return chance_make(date, chance_startup(start->chance), (uint16_t)rng_next(rng));
}

void executor_set_reset(struct executor *executor, enum reset_mode reset)
{
    executor->options.reset = reset;
    if (reset != RESET_FORK && executor->process.channel->orders.never_resets)
        discard_process(executor);
}

static void find_fork_reason(struct executor *executor)
{
    static const char *const reasons[REPLACE_COUNT] = {
        [REPLACE_SPAWNED] = "the target turns into another program, or leaves processes behind",
        [REPLACE_SYSCALL] = "the target makes a system call that cannot be undone: ",
        [REPLACE_MEMORY] = "the target rearranges its memory",
        [REPLACE_LARGE] = "the target has too much writable memory",
        [REPLACE_DESCRIPTORS] = "the target uses too many descriptors",
    };
    const struct reports *reports = &executor->process.channel->reports;
    executor->fork_reason[0] = '\0';
    for (int reason = 0; reason < REPLACE_COUNT; reason++) {
        if (!reasons[reason] || reports->replacements[reason] <= reports->serial / 2)
            continue;
        AUTO_FREE char *call =
            reason == REPLACE_SYSCALL
                ? seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, reports->lasting_call)
                : NULL;
        snprintf(executor->fork_reason, sizeof executor->fork_reason, "%s%s", reasons[reason],
                 call ? call : "");
    }
}

struct executor_status executor_status(struct executor *executor)
{
    find_fork_reason(executor);
    const char *reason = executor->fork_reason[0] ? executor->fork_reason : NULL;
    return (struct executor_status){
        .image = executor->process.point.image,
        .fork_reason = executor->options.reset == RESET_FORK ? "as asked" : reason,
        .startup_drew = executor->process.startup_drew,
        .runs = executor->runs,
        .workers = executor->earlier_workers + executor->process.channel->reports.workers,
    };
}

const struct snapshot_point *executor_point(const struct executor *executor)
{
    return &executor->process.point;
}

uint8_t *executor_seen(struct executor *executor, enum outcome outcome)
{
    return executor->process.channel->orders.seen[outcome];
}

/* See that there is a snapshot, and that it is the one which the options ask for now. */
static int make_ready(struct executor *executor, struct error *error)
{
    struct snapshot_process *process = &executor->process;
    const struct executor_options *options = &executor->options;
    bool moves = process->choice != options->target->snapshot;
    if (process->alive && (moves || executor_chance_restarts(executor, options->chance)))
        discard_process(executor);
    int code = moves ? snapshot_process_find_point(process, options, error) : 0;
    return code || process->alive ? code : snapshot_process_start(process, options, error);
}

/* Whether a file that the snapshot has mapped, or that a run may load, has changed since. */
static bool is_outdated(const struct launch *launch)
{
    return launch->pins && pins_check_quickly(launch->pins) != launch->changes;
}

/* An input that a harness rejects is no news, and takes the place of no other. */
static void heed_rejection(const struct executor *executor, struct run_result *result)
{
    if (executor->process.point.route->kind != ROUTE_FUNCTION || result->outcome != OUTCOME_EXIT ||
        result->status != STATUS_REJECTED)
        return;
    result->novel = false;
    result->checksum = ~result->checksum;
}

static void collect_batch(struct executor *executor, uint32_t first, uint32_t end)
{
    struct tracer *tracer = executor->options.tracer;
    const bool *stands = tracer && tracer->collect_batch ? tracer->collect_batch(tracer) : NULL;
    for (uint32_t job = first; job < end; job++)
        executor->unsettled[job] = stands && !stands[job];
}

/* Give the agent the jobs from `*next` to `end`, and fill `results`, which go by job, for those
 * that it has done. Returns what watchdog_run() does. */
static int run_jobs(struct executor *executor, uint32_t *next, uint32_t end, bool batch,
                    struct run_result *results, struct error *error)
{
    struct snapshot_process *process = &executor->process;
    struct channel *channel = process->channel;
    struct tracer *tracer = executor->options.tracer;
    int state = make_ready(executor, error);
    if (!state && tracer && tracer->begin)
        state = tracer->begin(tracer, batch, error);
    if (state < 0)
        return state;
    if (state == TRACER_REPLACE) /* or each of the jobs would get a new worker */
        end = *next + 1;
    channel->orders.fork = snapshot_process_always_forks(&executor->options);
    channel->orders.fresh = executor->needs_new_worker || state == TRACER_REPLACE;
    channel->orders.digest = batch && !(tracer && tracer->collect_batch);
    channel->orders.streaks = batch && executor->allows_streaks;
    channel->orders.lingers = executor->options.target->lingers;
    channel->orders.chance = executor->options.chance;
    channel->orders.sleep_limit_ns = MAX(executor->sleep_limit_ns, executor->options.timeout_ns);
    executor->needs_new_worker = false;
    uint32_t first = *next;
    state = watchdog_run(process, &executor->options, &executor->ticks, next, end, error);
    if (batch)
        collect_batch(executor, first, *next);
    if (state != -EINTR && is_outdated(&process->launch)) {
        discard_process(executor);
        *next = first;
        return WATCH_REPEAT;
    }
    channel->orders.reads_ticks |= channel->reports.reads_ticks != 0;
    for (uint32_t job = first; job < *next; job++) {
        struct run_result *result = &results[job - first];
        const struct run_result *told = &channel->reports.results[job];
        *result = (struct run_result){
            .outcome = (unsigned)told->outcome % OUTCOME_COUNT,
            .status = told->status & 0xff,
            .ns = (uint64_t)((double)MAX((int64_t)told->ns, 1) * executor->ticks.ns_per_tick),
            .checksum = told->checksum,
            .novel = *(const uint8_t *)&told->novel != 0,
            .idle = *(const uint8_t *)&told->idle != 0,
            .lossy = tracer && tracer->collect_batch && *(const uint8_t *)&told->lossy,
            .earlier_calls = channel->orders.streaks ? told->earlier_calls : 0,
            .site = told->site,
            .output_hash = told->output_hash,
            .slept_ns = MIN(told->slept_ns, channel->orders.sleep_limit_ns),
        };
        if (result->outcome == OUTCOME_LIMIT)
            result->status = MIN(result->status, LIMIT_PROCESSES);
        heed_rejection(executor, result);
    }
    if (state != WATCH_DONE && state != WATCH_REPEAT)
        discard_process(executor);
    return state;
}

/* Start anew if a run has changed files in a way that the agent could not undo. */
static void check_files(struct executor *executor)
{
    struct snapshot_process *process = &executor->process;
    if (!process->alive || !process->channel->reports.files_suspect)
        return;
    process->channel->reports.files_suspect = false;
    if (launch_files_changed(&process->launch, process->since))
        discard_process(executor);
}

/* Take the counts of a run that the agent has not digested. */
static void take_counts(struct executor *executor, struct run_result *result, struct hits *hits)
{
    struct channel *channel = executor->process.channel;
    uint32_t limit = program_edge_count(executor->options.program);
    if (hits) {
        array_reserve(&executor->hits, limit + 1);
        *hits = (struct hits){executor->hits.items,
                              counts_list(&channel->reports.counts, limit, executor->hits.items)};
    }
    struct counts_digest digest =
        counts_take(&channel->reports.counts, limit, channel->orders.seen[result->outcome]);
    result->checksum = digest.checksum;
    result->novel = digest.novel;
    heed_rejection(executor, result);
}

static bool hides_crash(const struct run_result *result, const struct run_result *earlier)
{
    return earlier->outcome == OUTCOME_CRASH && result->outcome != OUTCOME_CRASH;
}

/* A repeat for the tracer's sake must lose neither a crash nor the news of an `earlier` run. */
static void keep_findings(struct run_result *result, const struct run_result *earlier)
{
    if (hides_crash(result, earlier))
        *result = *earlier;
    else if (result->lossy)
        result->novel |= earlier->novel;
}

/* Run one job by itself, as often as the tracer asks. */
static int run_alone(struct executor *executor, uint32_t job, struct run_result *result,
                     struct hits *hits, struct error *error)
{
    struct tracer *tracer = executor->options.tracer;
    bool fresh = executor->needs_new_worker;
    int served = 0;
    int collected = 0;
    int by_chance = 0;
    bool broke = false;
    struct run_result earlier = {OUTCOME_EXIT};
    for (bool again = true; again;) {
        uint32_t next = job;
        *result = (struct run_result){OUTCOME_TIMEOUT, .ns = executor->options.timeout_ns};
        int state = run_jobs(executor, &next, job + 1, false, result, error);
        if (state < 0)
            return state;
        if (state == WATCH_BROKEN) /* most likely by a wild write; a plain run will tell */
            *result = (struct run_result){OUTCOME_CRASH, SIGSEGV};
        int verdict = tracer && tracer->collect ? tracer->collect(tracer, error) : 0;
        if (verdict < 0)
            return verdict;
        take_counts(executor, result, hits);
        check_files(executor);
        result->lossy = verdict;
        if (hits && hides_crash(result, &earlier))
            hits->count = 0; /* they are not the crash's */
        keep_findings(result, &earlier);
        if (state == WATCH_DONE)
            earlier = *result;
        if (state == WATCH_BROKEN)
            again = !broke; /* the harm may have been an earlier run's */
        else if (state == WATCH_REPEAT)
            again = ++served < SERVE_REPEATS;
        else if (verdict == TRACER_REPEAT_IF_NEW)
            again = (result->novel || fresh || hits) && by_chance++ < CHANCE_REPEATS;
        else
            again = verdict == TRACER_REPEAT && ++collected < COLLECT_REPEATS;
        executor->needs_new_worker = verdict == TRACER_REPEAT || (again && fresh);
        broke |= state == WATCH_BROKEN;
    }
    return 0;
}

uint8_t *executor_adapt(const struct executor *executor, const uint8_t *data, size_t *size)
{
    const struct route *route = executor->process.point.route;
    if (!route || !route->adapt || !*size)
        return NULL;
    uint8_t *copy = memcpy(alloc_resize(NULL, INPUT_LIMIT, 1), data, *size);
    *size = route->adapt(executor->options.target, copy, *size, INPUT_LIMIT);
    return copy;
}

static size_t adapt(const struct executor *executor, size_t offset, size_t size, size_t room)
{
    const struct route *route = executor->process.point.route;
    uint8_t *input = executor->process.channel->inputs + offset;
    return route->adapt ? route->adapt(executor->options.target, input, size, room) : size;
}

int executor_run(struct executor *executor, struct bytes input, unsigned flags,
                 struct run_result *result, struct hits *hits, struct error *error)
{
    if (input.size > INPUT_LIMIT)
        return error_set(error, -EFBIG, "an input has more than %zu MiB", INPUT_LIMIT / MIB);
    struct channel *channel = executor->process.channel;
    if (input.size)
        memmove(channel->inputs + INPUT_LIMIT, input.data, input.size);
    input.size = adapt(executor, INPUT_LIMIT, input.size, INPUT_LIMIT);
    channel->orders.jobs[SINGLE_JOB] = (struct job){INPUT_LIMIT, (uint32_t)input.size};
    executor->needs_new_worker |= flags & RUN_FRESH;
    executor->runs++;
    channel->orders.hashes_output = flags & RUN_HASH_OUTPUT;
    int code = run_alone(executor, SINGLE_JOB, result, hits, error);
    channel->orders.hashes_output = false;
    return code;
}

void executor_batch_clear(struct executor *executor)
{
    executor->batch_count = executor->batch_size = 0;
}

uint8_t *executor_batch_buffer(struct executor *executor, size_t capacity)
{
    if (executor->batch_count == EXECUTOR_BATCH_LIMIT ||
        capacity > INPUT_LIMIT - executor->batch_size)
        return NULL;
    return executor->process.channel->inputs + executor->batch_size;
}

void executor_batch_add(struct executor *executor, size_t size)
{
    size = adapt(executor, executor->batch_size, size, INPUT_LIMIT - executor->batch_size);
    executor->process.channel->orders.jobs[executor->batch_count++] =
        (struct job){executor->batch_size, (uint32_t)size};
    executor->batch_size += (uint32_t)ROUND_UP(size, INPUT_ALIGNMENT);
}

void executor_batch_fill(struct executor *executor, const struct bytes *inputs, size_t count)
{
    executor_batch_clear(executor);
    uint8_t *buffer;
    for (size_t i = 0; i < count && (buffer = executor_batch_buffer(executor, inputs[i].size));
         i++) {
        memcpy(buffer, inputs[i].data, inputs[i].size);
        executor_batch_add(executor, inputs[i].size);
    }
}

struct bytes executor_batch_input(const struct executor *executor, size_t index)
{
    const struct channel *channel = executor->process.channel;
    struct job job = channel->orders.jobs[index];
    return (struct bytes){channel->inputs + job.offset, job.size};
}

bool executor_has_streaks(const struct executor *executor)
{
    return executor->process.point.route->kind == ROUTE_FUNCTION &&
           !executor->options.target->entry && !snapshot_process_always_forks(&executor->options);
}

void executor_batch_allow_streaks(struct executor *executor, bool allows)
{
    executor->allows_streaks = allows;
}

/* Run again the jobs that the tracer has no result for. A crash that does not come again, as when
 * it needed the calls before it, stands with a path of its own. */
static int settle(struct executor *executor, uint32_t first, uint32_t end,
                  struct run_result *results, struct error *error)
{
    int code = 0;
    for (uint32_t job = first; !code && job < end; job++) {
        if (!executor->unsettled[job])
            continue;
        struct run_result told = results[job];
        struct bytes input = executor_batch_input(executor, job);
        told.checksum = XXH3_64bits(input.data, input.size);
        told.novel = told.lossy = told.outcome == OUTCOME_CRASH;
        code = run_alone(executor, job, &results[job], NULL, error);
        keep_findings(&results[job], &told);
    }
    return code;
}

int executor_batch_run(struct executor *executor, struct run_result *results, struct error *error)
{
    const struct tracer *tracer = executor->options.tracer;
    bool singly = tracer && tracer->collect && !tracer->collect_batch;
    bool repeat = false;
    uint64_t deadline = clock_ns() + BATCH_PATIENCE;
    uint32_t next = 0;
    while (next < executor->batch_count && (!next || clock_ns() < deadline)) {
        int state;
        if (singly || repeat || executor->needs_new_worker) {
            state = run_alone(executor, next, &results[next], NULL, error);
            next++;
        } else {
            uint32_t first = next;
            state = run_jobs(executor, &next, executor->batch_count, true, &results[next], error);
            check_files(executor);
            if (state >= 0)
                state = settle(executor, first, next, results, error) ?: state;
        }
        if (state < 0)
            return state;
        repeat = state == WATCH_REPEAT;
        singly |= state == WATCH_STUCK || state == WATCH_BROKEN;
    }
    executor->runs += next;
    return (int)next;
}
