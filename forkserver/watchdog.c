#include "forkserver/watchdog.h"

#include <errno.h>
#include <string.h>
#include <x86intrin.h>

#include "util/alloc.h"
#include "util/clock.h"

#define TICK           (10 * NS_PER_MS)
#define DRAIN_INTERVAL NS_PER_MS
#define LEAST_PAUSE    250000
#define LIMIT_INTERVAL (50 * NS_PER_MS)
#define STUCK_AFTER    (5 * NS_PER_SECOND) /* with no run going on, or after a kill */
/* A request costs the worker two switches, slow ones on a busy CPU. That is not held against it. */
#define REQUEST_ALLOWANCE 200000
#define ALLOWANCE_LIMIT   (5 * NS_PER_SECOND)
#define PENDING           (WATCH_BROKEN + 1)

struct watchdog {
    struct snapshot_process *process;
    const struct executor_options *options;
    struct ticks *ticks;
    uint64_t began, limits_checked;
    uint32_t repeated; /* one more than the job that is to be repeated, or 0 */

    /* The run that we last saw. */
    uint32_t serial, running;
    uint64_t seen_at; /* or when it was told to stop */
    uint64_t served, allowance;
    uint64_t waited; /* for a CPU */
    bool stopped;
};

struct ticks ticks_begin(void)
{
    return (struct ticks){clock_ns(), __rdtsc()};
}

static void follow_run(struct watchdog *watchdog, uint64_t now)
{
    const struct reports *reports = &watchdog->process->channel->reports;
    uint32_t running = LOAD(reports->running);
    uint32_t serial = reports->serial;
    if (serial == watchdog->serial && (watchdog->stopped || running == watchdog->running))
        return;
    watchdog->serial = serial;
    watchdog->running = running;
    watchdog->seen_at = now;
    watchdog->served = watchdog->allowance = watchdog->waited = 0;
    watchdog->stopped = false;
}

static void stop_run(struct watchdog *watchdog, enum outcome outcome, int status)
{
    snapshot_process_stop_run(watchdog->process, watchdog->running, outcome, status);
    watchdog->stopped = true;
    watchdog->seen_at = clock_ns();
}

static bool stop_if_over_limit(struct watchdog *watchdog)
{
    enum limit limit;
    bool over = launch_over_limit(&watchdog->process->launch, &limit);
    if (over)
        stop_run(watchdog, OUTCOME_LIMIT, (int)limit);
    return over;
}

/* Returns whether the run is being stopped. */
static bool stop_as_asked(struct watchdog *watchdog)
{
    const struct reports *reports = &watchdog->process->channel->reports;
    if (watchdog->running && !watchdog->stopped)
        stop_run(watchdog, reports->outcome % OUTCOME_COUNT, reports->status);
    return watchdog->running;
}

static int report_mappings(const struct watchdog *watchdog, struct error *error)
{
    const struct reports *reports = &watchdog->process->channel->reports;
    struct tracer *tracer = watchdog->options->tracer;
    AUTO_FREE char *text = alloc_copy(reports->maps, strnlen(reports->maps, sizeof reports->maps));
    struct layout layout = {0};
    layout_parse(&layout, watchdog->options->program, text);
    unpacked_follow(&watchdog->process->unpacked, &layout);
    int code = tracer->mapped(tracer, &layout, error);
    layout_free(&layout);
    return code;
}

static void judge_exit(struct reports *reports)
{
    AUTO_FREE char *program = alloc_copy(reports->maps, strnlen(reports->maps, PATH_MAX));
    if (target_heeds_exit_of(program))
        reports->has_crash_exit = true;
}

/* Our own work, of `spent` ticks, is not the run's time. */
static void excuse(struct watchdog *watchdog, uint64_t spent, uint64_t allowance)
{
    if (watchdog->served + watchdog->allowance >=
        ALLOWANCE_LIMIT + 4 * watchdog->options->timeout_ns)
        return;
    watchdog->process->channel->reports.started += spent;
    watchdog->served += (uint64_t)((double)spent * watchdog->ticks->ns_per_tick);
    watchdog->allowance += allowance;
}

/* The tracer keeps the target on our CPU, so the run loses the time for which we have that. */
static void drain(struct watchdog *watchdog)
{
    struct tracer *tracer = watchdog->options->tracer;
    const struct reports *reports = &watchdog->process->channel->reports;
    uint32_t running = LOAD(reports->running);
    uint64_t before = clock_cpu_ns();
    tracer->drain(tracer);
    double spent = (double)(clock_cpu_ns() - before) / watchdog->ticks->ns_per_tick;
    if (running && LOAD(reports->running) == running)
        excuse(watchdog, (uint64_t)spent, 0);
}

static int serve(struct watchdog *watchdog, uint32_t request, struct error *error)
{
    struct channel *channel = watchdog->process->channel;
    struct tracer *tracer = watchdog->options->tracer;
    uint64_t before = __rdtsc();
    int code = 0;
    bool dropped = false;
    if (request == REQUEST_LIMITS)
        dropped = watchdog->running && (watchdog->stopped || stop_if_over_limit(watchdog));
    else if (request == REQUEST_STOP)
        dropped = stop_as_asked(watchdog);
    else if (request == REQUEST_EXIT)
        judge_exit(&channel->reports);
    else if (request == REQUEST_MAPPED && tracer && tracer->mapped)
        code = report_mappings(watchdog, error);
    else if (request == REQUEST_TRACER && tracer && tracer->serve)
        code = tracer->serve(tracer, error);
    if (code < 0)
        return code;
    channel->orders.edge_limit = program_edge_count(watchdog->options->program);
    excuse(watchdog, __rdtsc() - before, REQUEST_ALLOWANCE);
    if (code == TRACER_REPEAT) {
        watchdog->repeated = channel->reports.next + 1;
        STORE(channel->orders.end_early, true);
        stop_run(watchdog, OUTCOME_TIMEOUT, 0);
        dropped = true;
    }
    snapshot_process_answer(watchdog->process, dropped ? REQUEST_DROPPED : REQUEST_NONE);
    return PENDING;
}

/* For how long the present run has gone on, by the agent's word if that can be true. */
static uint64_t run_time(const struct watchdog *watchdog, uint64_t now)
{
    uint64_t ticks = __rdtsc() - watchdog->process->channel->reports.started;
    double told = (double)ticks * watchdog->ticks->ns_per_tick;
    uint64_t least = now - watchdog->seen_at - MIN(now - watchdog->seen_at, watchdog->served);
    return told > (double)(now - watchdog->began) ? least : MAX((uint64_t)told, least);
}

/* The same, less any time for which other processes kept the CPU from a run that seems overdue. */
static uint64_t time_taken(struct watchdog *watchdog, uint64_t now, uint64_t allowed)
{
    uint64_t taken = run_time(watchdog, now);
    if (taken >= allowed + watchdog->waited && watchdog->waited < ALLOWANCE_LIMIT)
        watchdog->waited = MAX(watchdog->waited, snapshot_process_delay(watchdog->process, taken));
    return taken - MIN(taken, watchdog->waited);
}

/* Stop the run if it is due. Returns how long to sleep before the next look. */
static uint64_t watch(struct watchdog *watchdog, uint64_t now)
{
    if (now - watchdog->began > BATCH_PATIENCE)
        STORE(watchdog->process->channel->orders.end_early, true);
    uint64_t allowed = watchdog->options->timeout_ns + watchdog->allowance;
    if (!watchdog->running || watchdog->stopped)
        return MIN(allowed, TICK);
    uint64_t taken = time_taken(watchdog, now, allowed);
    if (taken >= allowed || (taken > TICK && now - watchdog->limits_checked > LIMIT_INTERVAL)) {
        watchdog->limits_checked = now;
        if (!stop_if_over_limit(watchdog) && taken >= allowed)
            stop_run(watchdog, OUTCOME_TIMEOUT, 0);
    }
    return taken < allowed ? MIN(MAX(allowed - taken, LEAST_PAUSE), TICK) : TICK;
}

/* Do what is due and sleep until more may be. Returns PENDING until the ticket has ended. */
static int attend(struct watchdog *watchdog, struct error *error)
{
    struct snapshot_process *process = watchdog->process;
    const struct reports *reports = &process->channel->reports;
    uint32_t event = LOAD(reports->event);
    if (reports->guard != CHANNEL_GUARD)
        return WATCH_BROKEN;
    if (LOAD(reports->done) == process->channel->orders.ticket)
        return watchdog->repeated ? WATCH_REPEAT : WATCH_DONE;
    if (watchdog->options->stop && *watchdog->options->stop)
        return error_set(error, -EINTR, "interrupted");
    struct tracer *tracer = watchdog->options->tracer;
    if (tracer && tracer->drain)
        drain(watchdog);
    uint64_t now = clock_ns();
    uint32_t request = LOAD(reports->request); /* first, so that it is of the run that we follow */
    follow_run(watchdog, now);
    if ((!watchdog->running || watchdog->stopped) && now - watchdog->seen_at > STUCK_AFTER)
        return watchdog->stopped ? WATCH_STUCK : WATCH_BROKEN;
    uint64_t pause = watch(watchdog, now);
    if (request && request != REQUEST_DROPPED)
        return serve(watchdog, request, error);
    if (tracer && tracer->drain)
        pause = MIN(pause, DRAIN_INTERVAL);
    snapshot_process_await_event(process, event, pause);
    return LOAD(reports->event) == event && snapshot_process_has_died(process) ? WATCH_BROKEN
                                                                               : PENDING;
}

int watchdog_run(struct snapshot_process *process, const struct executor_options *options,
                 struct ticks *ticks, uint32_t *next, uint32_t end, struct error *error)
{
    struct channel *channel = process->channel;
    struct ticks now = ticks_begin();
    ticks->ns_per_tick =
        (double)(now.first_ns - ticks->first_ns) / (double)(now.first_tick - ticks->first_tick);
    struct watchdog watchdog = {process,
                                options,
                                ticks,
                                .began = now.first_ns,
                                .serial = channel->reports.serial,
                                .seen_at = now.first_ns};
    channel->orders.end = end;
    channel->orders.end_early = false;
    channel->orders.edge_limit = program_edge_count(options->program);
    channel->reports.next = *next;
    snapshot_process_give_ticket(process);

    int state;
    while ((state = attend(&watchdog, error)) == PENDING)
        continue;
    if (state != WATCH_DONE && state != WATCH_REPEAT)
        return state;
    uint32_t reached = watchdog.repeated ? watchdog.repeated : channel->reports.next;
    if (reached <= *next || reached > end)
        return WATCH_BROKEN;
    *next = reached - (state == WATCH_REPEAT);
    return state;
}
