#include "fuzz/monitor/monitor.h"

#include <errno.h>

#include "fuzz/monitor/learning.h"
#include "fuzz/store/edge_file.h"

#define REFRESH_NS (200 * NS_PER_MS)
#define LATE_NS    (2 * REFRESH_NS)
#define STATS_NS   NS_PER_SECOND
#define PLOT_NS    (5 * NS_PER_SECOND)
/* Files are rewritten more rarely if that would take over a two-hundredth of the time. */
#define LEARNING_NS    (5 * NS_PER_SECOND)
#define WRITING_FACTOR 200
/* As in AFL++. */
#define EXHAUSTED_CYCLES 100

uint64_t monitor_executions_left(const struct monitor *monitor)
{
    uint64_t limit = monitor->limits->executions;
    if (!limit)
        return UINT64_MAX;
    uint64_t done = odometer_executions(monitor->figures.odometer) - monitor->execs_at_start;
    return limit - MIN(limit, done);
}

struct campaign_limits monitor_limits_left(const struct monitor *monitor)
{
    struct campaign_limits left = *monitor->limits;
    uint64_t seconds = (clock_ns() - monitor->figures.started_ns) / NS_PER_SECOND;
    /* A limit of 0 would be none. */
    if (left.seconds)
        left.seconds -= MIN(seconds, left.seconds - 1);
    if (left.executions)
        left.executions = MAX(monitor_executions_left(monitor), 1);
    if (left.first_crash &&
        monitor->figures.output->shelves[SHELF_CRASHES].count > monitor->crashes_at_start)
        left.executions = 1;
    return left;
}

static void refresh(struct monitor *monitor, uint64_t now)
{
    monitor->refreshed_ns = now;
    figures_refresh(&monitor->figures, now);
    monitor->observer->update(monitor->observer->context, monitor->figures.stats);
}

static int write_learning(const struct monitor *monitor, struct error *error)
{
    const char *directory = monitor->figures.output->directory;
    const struct queue *queue = monitor->figures.queue;
    size_t edges;
    const uint32_t *inputs = novelty_inputs(queue->novelty, &edges);
    int code = learning_save(directory, queue->sched, monitor->mopt, error);
    return code ? code : edge_file_write(directory, monitor->program, inputs, edges, error);
}

static int append_plot(struct monitor *monitor, uint64_t now, struct error *error)
{
    struct stats row = *monitor->figures.stats;
    if (now > monitor->plot_ns + REFRESH_NS)
        row.execs_ps_now =
            (double)(row.execs_done - monitor->plot_execs) * 1e9 / (double)(now - monitor->plot_ns);
    monitor->plot_ns = now;
    monitor->plot_execs = row.execs_done;
    return stats_append_plot(&row, monitor->figures.output->directory, error);
}

static uint64_t next_due(uint64_t started, uint64_t interval)
{
    uint64_t now = clock_ns();
    return now + MAX(interval, MIN((now - started) * WRITING_FACTOR, interval * 20));
}

static int write_files(struct monitor *monitor, uint64_t now, bool all, struct error *error)
{
    int code = 0;
    if (all || now >= monitor->stats_due_ns) {
        code = stats_write(monitor->figures.stats, monitor->figures.output->directory,
                           monitor->command_line, error);
        monitor->stats_due_ns = next_due(now, STATS_NS);
    }
    /* Most coverage comes in the first seconds. */
    uint64_t plot_interval =
        now - monitor->figures.started_ns < 2 * PLOT_NS ? NS_PER_SECOND : PLOT_NS;
    if (!code && (all || now >= monitor->plot_ns + plot_interval))
        code = append_plot(monitor, now, error);
    if (!code && (all || now >= monitor->learning_due_ns)) {
        uint64_t started = clock_ns();
        code = write_learning(monitor, error);
        monitor->learning_due_ns = next_due(started, LEARNING_NS);
    }
    return code;
}

int monitor_start(struct monitor *monitor, struct error *error)
{
    time_account_switch(monitor->account, ACTIVITY_FUZZING);
    uint64_t now = clock_ns();
    figures_start(&monitor->figures, now);
    uint64_t seconds = MIN(monitor->limits->seconds, UINT32_MAX);
    monitor->figures.stats->due_ns = seconds ? now + seconds * NS_PER_SECOND : 0;
    monitor->plot_ns = now;
    monitor->execs_at_start = monitor->plot_execs = odometer_executions(monitor->figures.odometer);
    refresh(monitor, now);
    return write_files(monitor, now, true, error);
}

static bool reached_limit(struct monitor *monitor, uint64_t now)
{
    const struct campaign_limits *limits = monitor->limits;
    const struct queue *queue = monitor->figures.queue;
    const struct sched_status *status = sched_status(queue->sched);
    uint64_t last_find_ns = MAX(queue->last_find_ns, monitor->figures.started_ns);
    if (limits->seconds && (now - monitor->figures.started_ns) / NS_PER_SECOND >= limits->seconds)
        monitor->ending = ENDING_TIME;
    else if (!monitor_executions_left(monitor))
        monitor->ending = ENDING_EXECUTIONS;
    else if (limits->first_crash &&
             monitor->figures.output->shelves[SHELF_CRASHES].count > monitor->crashes_at_start)
        monitor->ending = ENDING_CRASH;
    else if ((limits->seconds_without_find &&
              (now - last_find_ns) / NS_PER_SECOND >= limits->seconds_without_find) ||
             (limits->exhausted && status->cycles_without_finds > EXHAUSTED_CYCLES &&
              !status->pending))
        monitor->ending = ENDING_NO_FINDS;
    monitor->figures.stats->at_limit = monitor->ending != ENDING_SIGNAL;
    return monitor->figures.stats->at_limit;
}

int monitor_tick(struct monitor *monitor, struct error *error)
{
    uint64_t now = clock_ns();
    if (*monitor->stop || (!monitor->finishing && reached_limit(monitor, now)))
        return -EINTR;
    if (now < monitor->refreshed_ns + REFRESH_NS)
        return 0;
    TIME_SCOPE(monitor->account, ACTIVITY_STATS);
    refresh(monitor, now);
    return write_files(monitor, now, false, error);
}

int monitor_tick_if_late(struct monitor *monitor, struct error *error)
{
    return clock_ns() < monitor->refreshed_ns + LATE_NS ? 0 : monitor_tick(monitor, error);
}

int monitor_finish(struct monitor *monitor, struct error *error)
{
    TIME_SCOPE(monitor->account, ACTIVITY_STATS);
    uint64_t now = clock_ns();
    monitor->figures.stats->running = false;
    monitor->figures.stats->end_time = (uint64_t)time(NULL);
    refresh(monitor, now);
    return write_files(monitor, now, true, error);
}
