/* monitor.c: a campaign's figures, the files that are rewritten as it runs, and when it stops. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/campaign_parts.h"
#include "fuzz/store/edge_file.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define REFRESH_NS (200 * NS_PER_MS)
#define LATE_NS    (2 * REFRESH_NS)
#define STATS_NS   NS_PER_SECOND
#define PLOT_NS    (5 * NS_PER_SECOND)
/* Files are rewritten more rarely if that would take over a two-hundredth of the time. */
#define LEARNING_NS    (5 * NS_PER_SECOND)
#define WRITING_FACTOR 200
/* As in AFL++. */
#define EXHAUSTED_CYCLES 100

_Static_assert(STATS_QUEUES == PROPERTY_COUNT, "the figures have a place for each queue");

#define SET_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

void monitor_open(struct campaign *campaign)
{
    struct monitor *monitor = &campaign->monitor;
    struct stats *stats = &campaign->stats;
    if (campaign->output.shelves[SHELF_QUEUE].count)
        stats_read(&monitor->before, campaign->output.directory, &(struct error){0});
    monitor->opened_ns = clock_ns();
    campaign->account = (struct time_account){monitor->opened_ns, ACTIVITY_CALIBRATION};
    monitor->crashes_at_start = campaign->output.shelves[SHELF_CRASHES].count;
    *stats = monitor->before;
    stats->running = true;
    stats->format_version = OUTPUT_FORMAT_VERSION;
    stats->start_time = (uint64_t)time(NULL);
    stats->end_time = 0;
    stats->fuzzer_pid = (uint64_t)getpid();
    stats->execs_ps_now = stats->execs_ps_last_min = 0;
    SET_TEXT(stats->name, campaign->options->name);
    SET_TEXT(stats->afl_banner, basename(campaign->target.argv[0]));
    gethostname(stats->host, sizeof stats->host - 1);
}

uint64_t monitor_executions(const struct campaign *campaign)
{
    return campaign->monitor.before.execs_done + executor_status(campaign->executor).runs +
           (campaign->solver ? solver_logged_runs(campaign->solver) : 0);
}

uint64_t monitor_run_ms(const struct campaign *campaign)
{
    const struct monitor *monitor = &campaign->monitor;
    return monitor->before.run_time * 1000 + (clock_ns() - monitor->opened_ns) / NS_PER_MS;
}

uint64_t monitor_executions_left(const struct campaign *campaign)
{
    uint64_t limit = campaign->options->limits.executions;
    if (!limit)
        return UINT64_MAX;
    uint64_t done = monitor_executions(campaign) - campaign->monitor.execs_at_start;
    return limit - MIN(limit, done);
}

static void refresh_speed(struct campaign *campaign, uint64_t now)
{
    struct monitor *monitor = &campaign->monitor;
    struct stats *stats = &campaign->stats;
    uint64_t run_ms = monitor_run_ms(campaign);
    stats->last_update = (uint64_t)time(NULL);
    stats->run_time = run_ms / 1000;
    stats->execs_done = monitor_executions(campaign);
    stats->execs_per_sec = (double)stats->execs_done * 1000 / (double)MAX(run_ms, 1);
    const uint64_t *spent = campaign->account.ns;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        stats->seconds[activity] =
            monitor->before.seconds[activity] + (double)spent[activity] / 1e9;
    stats->timeout_share = (double)spent[ACTIVITY_TIMEOUTS] / (double)(now - monitor->opened_ns);

    double seconds = (double)(now - monitor->rate_ns) / 1e9;
    if (seconds <= 0 || (seconds < 1 && monitor->rate_ns != monitor->started_ns))
        return;
    stats->execs_ps_now = (double)(stats->execs_done - monitor->rate_execs) / seconds;
    double window = MIN((double)(now - monitor->started_ns) / 1e9, 60);
    stats->execs_ps_last_min +=
        (stats->execs_ps_now - stats->execs_ps_last_min) * MIN(seconds / window, 1);
    if (seconds >= 1) {
        monitor->rate_ns = now;
        monitor->rate_execs = stats->execs_done;
    }
}

static void refresh_schedule(struct stats *stats, const struct sched_status *status)
{
    stats->corpus_favored = status->favoured;
    stats->pending_favs = status->pending_favoured;
    stats->pending_total = status->pending;
    stats->max_depth = status->max_depth;
    stats->cycles_done = status->cycles;
    stats->cycles_wo_finds = status->cycles_without_finds;
    SET_TEXT(stats->slime_stage, sched_stage_name(status->stage));
    stats->slime_iterations = status->iterations;
    stats->slime_pulls = status->pulls;
    stats->slime_replacements = status->replacements;
    stats->slime_queue = status->queue;
    stats->slime_top = status->top;
    for (size_t i = 0; i < STATS_QUEUES; i++) {
        stats->slime_queue_pulls[i] = status->arms[i].pulls;
        stats->slime_queue_finds[i] = status->arms[i].finds;
        stats->slime_queue_execs[i] = status->arms[i].executions;
    }
}

static void refresh_finds(struct campaign *campaign)
{
    struct stats *stats = &campaign->stats;
    const struct output *output = &campaign->output;
    stats->corpus_count = output->shelves[SHELF_QUEUE].count;
    stats->corpus_found = campaign->corpus.found;
    stats->corpus_imported = campaign->corpus.imported;
    stats->saved_crashes = output->shelves[SHELF_CRASHES].count;
    stats->saved_hangs = output->shelves[SHELF_HANGS].count;
    stats->unconfirmed_crashes = output->shelves[SHELF_UNCONFIRMED].count;
    stats->saved_limits = output->shelves[SHELF_LIMITS].count;
    stats->unique_bugs = triage_bug_count(campaign->faults.triage);
    const struct heap_check *check = campaign->faults.heap_check;
    struct heap_check_totals checked =
        check ? heap_check_totals(check) : (struct heap_check_totals){0};
    stats->heap_checks = campaign->monitor.before.heap_checks + checked.runs;
    stats->heap_check_waiting = checked.waiting;

    const struct novelty_totals *totals = novelty_totals(campaign->novelty);
    stats->edges_found = totals->edges;
    stats->total_edges = totals->edges + totals->open_ends;
    stats->bitmap_cvg = 100 * (double)totals->edges / (double)MAX(stats->total_edges, 1);
    stats->stability = 100 - 100 * (double)totals->unstable / (double)MAX(totals->edges, 1);
}

static void refresh_executor(struct campaign *campaign)
{
    struct stats *stats = &campaign->stats;
    bool asked = campaign->options->reset == RESET_FORK;
    const char *reason = asked ? NULL : executor_status(campaign->executor).fork_reason;
    if (campaign->reset_given_up)
        reason = "runs after an in-place reset differed from those in a new process";
    SET_TEXT(stats->tracer, campaign->tracing.tracer->name);
    SET_TEXT(stats->reset, reason || asked ? "fork" : "in-place");
    SET_TEXT(stats->fork_reason, reason ? reason : "");
    stats->pt_losses = campaign->monitor.before.pt_losses + tracing_losses(&campaign->tracing);
    stats->exec_timeout = campaign->timeouts.limit_ns / NS_PER_MS;
    stats->work_timeout_us = campaign->timeouts.work_ns / 1000;
}

static void refresh(struct campaign *campaign, uint64_t now)
{
    campaign->monitor.refreshed_ns = now;
    refresh_speed(campaign, now);
    refresh_schedule(&campaign->stats, sched_status(campaign->sched));
    refresh_finds(campaign);
    refresh_executor(campaign);
    const struct campaign_observer *observer = &campaign->options->observer;
    observer->update(observer->context, &campaign->stats);
}

static char *state_path(const struct campaign *campaign, const char *name)
{
    return alloc_format("%s/" OUTPUT_STATE "/%s", campaign->output.directory, name);
}

static int write_learning(struct campaign *campaign, struct error *error)
{
    AUTO_FREE char *directory = state_path(campaign, "");
    AUTO_FREE char *sched_path = state_path(campaign, "scheduler");
    AUTO_FREE char *mopt_path = state_path(campaign, "mutator");
    size_t size, edges;
    AUTO_FREE uint8_t *learning = sched_export(campaign->sched, &size);
    const uint32_t *inputs = novelty_inputs(campaign->novelty, &edges);
    int code = file_make_directories(directory, error);
    if (code || (code = file_write(sched_path, (struct bytes){learning, size}, error)) ||
        (code = file_write(mopt_path, mopt_export(&campaign->mopt), error)))
        return code;
    return edge_file_write(campaign->output.directory, campaign->program, inputs, edges, error);
}

/* The data is NULL if there is no such file. The caller frees it. */
static struct bytes read_state(const struct campaign *campaign, const char *name)
{
    AUTO_FREE char *path = state_path(campaign, name);
    char *data = NULL;
    size_t size = 0;
    file_read(path, GIB, &data, &size, &(struct error){0});
    return (struct bytes){(uint8_t *)data, size};
}

static void restore_learning(struct campaign *campaign)
{
    struct bytes sched = read_state(campaign, "scheduler"), mopt = read_state(campaign, "mutator");
    if (sched.data && !sched_restore(campaign->sched, sched))
        notes_say(&campaign->options->notes, "the scheduler's saved state is damaged or from "
                                             "another version, so it learns again");
    if (mopt.data && !mopt_restore(&campaign->mopt, mopt))
        notes_say(&campaign->options->notes, "the mutator's saved state is damaged or from "
                                             "another version, so it learns again");
    free((void *)sched.data);
    free((void *)mopt.data);
}

static int append_plot(struct campaign *campaign, uint64_t now, struct error *error)
{
    struct monitor *monitor = &campaign->monitor;
    struct stats row = campaign->stats;
    if (now > monitor->plot_ns + REFRESH_NS)
        row.execs_ps_now =
            (double)(row.execs_done - monitor->plot_execs) * 1e9 / (double)(now - monitor->plot_ns);
    monitor->plot_ns = now;
    monitor->plot_execs = row.execs_done;
    return stats_append_plot(&row, campaign->output.directory, error);
}

static uint64_t next_due(uint64_t started, uint64_t interval)
{
    uint64_t now = clock_ns();
    return now + MAX(interval, MIN((now - started) * WRITING_FACTOR, interval * 20));
}

static int write_files(struct campaign *campaign, uint64_t now, bool all, struct error *error)
{
    struct monitor *monitor = &campaign->monitor;
    int code = 0;
    if (all || now >= monitor->stats_due_ns) {
        code = stats_write(&campaign->stats, campaign->output.directory,
                           campaign->options->command_line, error);
        monitor->stats_due_ns = next_due(now, STATS_NS);
    }
    /* Most coverage comes in the first seconds. */
    uint64_t plot_interval = now - monitor->started_ns < 2 * PLOT_NS ? NS_PER_SECOND : PLOT_NS;
    if (!code && (all || now >= monitor->plot_ns + plot_interval))
        code = append_plot(campaign, now, error);
    if (!code && (all || now >= monitor->learning_due_ns)) {
        uint64_t started = clock_ns();
        code = write_learning(campaign, error);
        monitor->learning_due_ns = next_due(started, LEARNING_NS);
    }
    return code;
}

int monitor_start(struct campaign *campaign, struct error *error)
{
    struct monitor *monitor = &campaign->monitor;
    if (monitor->before.format_version)
        restore_learning(campaign);
    time_account_switch(&campaign->account, ACTIVITY_FUZZING);
    uint64_t now = clock_ns();
    monitor->started_ns = monitor->last_find_ns = monitor->rate_ns = monitor->plot_ns = now;
    monitor->execs_at_start = monitor->rate_execs = monitor->plot_execs =
        monitor_executions(campaign);
    refresh(campaign, now);
    return write_files(campaign, now, true, error);
}

static bool reached_limit(struct campaign *campaign, uint64_t now)
{
    const struct campaign_limits *limits = &campaign->options->limits;
    struct monitor *monitor = &campaign->monitor;
    const struct sched_status *status = sched_status(campaign->sched);
    if (limits->seconds && (now - monitor->started_ns) / NS_PER_SECOND >= limits->seconds)
        monitor->ending = ENDING_TIME;
    else if (!monitor_executions_left(campaign))
        monitor->ending = ENDING_EXECUTIONS;
    else if (limits->first_crash &&
             campaign->output.shelves[SHELF_CRASHES].count > monitor->crashes_at_start)
        monitor->ending = ENDING_CRASH;
    else if ((limits->seconds_without_find &&
              (now - monitor->last_find_ns) / NS_PER_SECOND >= limits->seconds_without_find) ||
             (limits->exhausted && status->cycles_without_finds > EXHAUSTED_CYCLES &&
              !status->pending))
        monitor->ending = ENDING_NO_FINDS;
    return monitor->ending != ENDING_SIGNAL;
}

int monitor_tick(struct campaign *campaign, struct error *error)
{
    struct monitor *monitor = &campaign->monitor;
    uint64_t now = clock_ns();
    if (*campaign->options->stop || (!monitor->finishing && reached_limit(campaign, now)))
        return -EINTR;
    if (now < monitor->refreshed_ns + REFRESH_NS)
        return 0;
    TIME_SCOPE(&campaign->account, ACTIVITY_STATS);
    refresh(campaign, now);
    return write_files(campaign, now, false, error);
}

int monitor_tick_if_late(struct campaign *campaign, struct error *error)
{
    return clock_ns() < campaign->monitor.refreshed_ns + LATE_NS ? 0
                                                                 : monitor_tick(campaign, error);
}

int monitor_finish(struct campaign *campaign, struct error *error)
{
    TIME_SCOPE(&campaign->account, ACTIVITY_STATS);
    uint64_t now = clock_ns();
    campaign->stats.running = false;
    campaign->stats.end_time = (uint64_t)time(NULL);
    refresh(campaign, now);
    return write_files(campaign, now, true, error);
}
