#include "forkserver/executor.h"

#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>

#include "forkserver/watchdog.h"
#include "util/alloc.h"
#include "util/clock.h"

#define SINGLE_JOB      EXECUTOR_BATCH_LIMIT
#define INPUT_ALIGNMENT 64
#define SERVE_REPEATS   64 /* of one input, asked for while it runs */
#define COLLECT_REPEATS 6  /* and after it has run */

_Static_assert(SINGLE_JOB < JOB_LIMIT, "a single run has a job beside the batch");

struct executor {
    struct executor_options options; /* with our own copy of the sample */
    struct original original;
    struct ticks ticks;
    bool needs_new_worker;
    uint32_t batch_count, batch_size;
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
    executor->options.sample.data = alloc_copy(options->sample.data, options->sample.size);
    int code = original_open(&executor->original, &executor->options, error);
    if (code || (code = original_start(&executor->original, &executor->options, error))) {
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
    original_close(&executor->original);
    array_free(&executor->hits);
    free((void *)executor->options.sample.data);
    free(executor);
}

/* The next run starts the target anew. */
static void discard_original(struct executor *executor)
{
    struct reports *reports = &executor->original.channel->reports;
    original_stop(&executor->original);
    executor->earlier_workers += reports->guard == CHANNEL_GUARD ? reports->workers : 1;
    reports->workers = 0;
}

void executor_set_timeout(struct executor *executor, uint64_t ns)
{
    executor->options.timeout_ns = ns;
}

void executor_set_reset(struct executor *executor, enum reset_mode reset)
{
    executor->options.reset = reset;
    if (reset != RESET_FORK && executor->original.channel->orders.never_resets)
        discard_original(executor);
}

static void find_fork_reason(struct executor *executor)
{
    static const char *const reasons[DOOM_COUNT] = {
        [DOOM_SPAWNED] = "the target starts processes, or ends in a second thread",
        [DOOM_SYSCALL] = "the target makes a system call that cannot be undone: ",
        [DOOM_MEMORY] = "the target rearranges its memory",
        [DOOM_LARGE] = "the target has too much writable memory",
        [DOOM_DESCRIPTORS] = "the target uses too many descriptors",
        [DOOM_SIGNALS] = "the target leaves signals pending",
    };
    const struct reports *reports = &executor->original.channel->reports;
    executor->fork_reason[0] = '\0';
    for (int doom = 0; doom < DOOM_COUNT; doom++) {
        if (!reasons[doom] || reports->dooms[doom] <= reports->serial / 2)
            continue;
        AUTO_FREE char *call =
            doom == DOOM_SYSCALL
                ? seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, reports->doom_syscall)
                : NULL;
        snprintf(executor->fork_reason, sizeof executor->fork_reason, "%s%s", reasons[doom],
                 call ? call : "");
    }
}

struct executor_status executor_status(struct executor *executor)
{
    find_fork_reason(executor);
    const char *reason = executor->fork_reason[0] ? executor->fork_reason : NULL;
    return (struct executor_status){
        .image = executor->original.point.image,
        .fork_reason = executor->options.reset == RESET_FORK ? "as asked" : reason,
        .runs = executor->runs,
        .workers = executor->earlier_workers + executor->original.channel->reports.workers,
    };
}

uint8_t *executor_seen(struct executor *executor, enum outcome outcome)
{
    return executor->original.channel->orders.seen[outcome];
}

/* Give the agent the jobs from `*next` to `end`, and fill `results`, which go by job, for those
 * that it has done. Returns what watchdog_run() does. */
static int run_jobs(struct executor *executor, uint32_t *next, uint32_t end, bool digest,
                    struct run_result *results, struct error *error)
{
    struct original *original = &executor->original;
    struct channel *channel = original->channel;
    int state = original->alive ? 0 : original_start(original, &executor->options, error);
    if (state)
        return state;
    channel->orders.fork = executor->options.reset == RESET_FORK;
    channel->orders.fresh = executor->needs_new_worker;
    channel->orders.digest = digest;
    executor->needs_new_worker = false;
    uint32_t first = *next;
    state = watchdog_run(original, &executor->options, &executor->ticks, next, end, error);
    for (uint32_t job = first; job < *next; job++) {
        struct run_result *result = &results[job - first];
        const struct run_result *told = &channel->reports.results[job];
        *result = (struct run_result){
            .outcome = (unsigned)told->outcome % OUTCOME_COUNT,
            .status = told->status & 0xff,
            .ns = (uint64_t)((double)MAX((int64_t)told->ns, 1) * executor->ticks.ns_per_tick),
            .checksum = told->checksum,
            .novel = *(const uint8_t *)&told->novel != 0,
            .site = told->site,
        };
        if (result->outcome == OUTCOME_LIMIT)
            result->status = MIN(result->status, LIMIT_PROCESSES);
    }
    if (state != TICKET_DONE && state != TICKET_REPEAT)
        discard_original(executor);
    return state;
}

/* Start anew if a run has changed files in a way that the agent could not undo. */
static void check_files(struct executor *executor)
{
    struct original *original = &executor->original;
    if (!original->alive || !original->channel->reports.files_suspect)
        return;
    original->channel->reports.files_suspect = false;
    if (launch_files_changed(&original->launch, original->since))
        discard_original(executor);
}

/* Take the counts of a run that the agent has not digested. */
static void take_counts(struct executor *executor, struct run_result *result, struct hits *hits)
{
    struct channel *channel = executor->original.channel;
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
}

/* Run one job by itself, as often as the tracer asks. */
static int run_alone(struct executor *executor, uint32_t job, struct run_result *result,
                     struct hits *hits, struct error *error)
{
    struct tracer *tracer = executor->options.tracer;
    struct counts *counts = &executor->original.channel->reports.counts;
    int served = 0;
    int collected = 0;
    bool broke = false;
    for (bool again = true; again;) {
        uint32_t next = job;
        *result = (struct run_result){OUTCOME_TIMEOUT, .ns = executor->options.timeout_ns};
        int state = run_jobs(executor, &next, job + 1, false, result, error);
        if (state < 0)
            return state;
        if (state == TICKET_BROKEN) /* most likely by a wild write; a plain run will tell */
            *result = (struct run_result){OUTCOME_CRASH, SIGSEGV};
        int verdict = tracer && tracer->collect ? tracer->collect(tracer, counts, error) : 0;
        if (verdict < 0)
            return verdict;
        take_counts(executor, result, hits);
        check_files(executor);
        executor->needs_new_worker = verdict != 0;
        again = state == TICKET_BROKEN ? !broke /* the harm may have been an earlier run's */
                : state == TICKET_REPEAT
                    ? ++served < SERVE_REPEATS
                    : verdict == TRACER_REPEAT && ++collected < COLLECT_REPEATS;
        broke |= state == TICKET_BROKEN;
    }
    return 0;
}

int executor_run(struct executor *executor, struct bytes input, unsigned flags,
                 struct run_result *result, struct hits *hits, struct error *error)
{
    if (input.size > INPUT_LIMIT)
        return error_set(error, -EFBIG, "an input has more than %zu MiB", INPUT_LIMIT / MIB);
    struct channel *channel = executor->original.channel;
    if (input.size)
        memmove(channel->inputs + INPUT_LIMIT, input.data, input.size);
    channel->orders.jobs[SINGLE_JOB] = (struct job){INPUT_LIMIT, (uint32_t)input.size};
    executor->needs_new_worker |= flags & RUN_FRESH;
    executor->runs++;
    return run_alone(executor, SINGLE_JOB, result, hits, error);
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
    return executor->original.channel->inputs + executor->batch_size;
}

void executor_batch_add(struct executor *executor, size_t size)
{
    executor->original.channel->orders.jobs[executor->batch_count++] =
        (struct job){executor->batch_size, (uint32_t)size};
    executor->batch_size += (uint32_t)ROUND_UP(size, INPUT_ALIGNMENT);
}

struct bytes executor_batch_input(const struct executor *executor, size_t index)
{
    const struct channel *channel = executor->original.channel;
    struct job job = channel->orders.jobs[index];
    return (struct bytes){channel->inputs + job.offset, job.size};
}

int executor_batch_run(struct executor *executor, struct run_result *results, struct error *error)
{
    const struct tracer *tracer = executor->options.tracer;
    bool singly = tracer && tracer->collect;
    bool repeat = false;
    uint64_t deadline = clock_ns() + BATCH_PATIENCE;
    uint32_t next = 0;
    while (next < executor->batch_count && (!next || clock_ns() < deadline)) {
        int state;
        if (singly || repeat || executor->needs_new_worker) {
            state = run_alone(executor, next, &results[next], NULL, error);
            next++;
        } else {
            state = run_jobs(executor, &next, executor->batch_count, true, &results[next], error);
            check_files(executor);
        }
        if (state < 0)
            return state;
        repeat = state == TICKET_REPEAT;
        singly |= state == TICKET_STUCK || state == TICKET_BROKEN;
    }
    executor->runs += next;
    return (int)next;
}
