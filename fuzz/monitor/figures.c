#include "fuzz/monitor/figures.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/route.h"

_Static_assert(STATS_QUEUES == PROPERTY_COUNT, "the figures have a place for each queue");

#define SET_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

struct stats figures_carry_over(const struct stats *before, const char *name, const char *program)
{
    struct stats stats = *before;
    stats.running = true;
    stats.format_version = OUTPUT_FORMAT_VERSION;
    stats.start_time = (uint64_t)time(NULL);
    stats.end_time = 0;
    stats.fuzzer_pid = (uint64_t)getpid();
    stats.execs_ps_now = stats.execs_ps_last_min = 0;
    SET_TEXT(stats.name, name);
    SET_TEXT(stats.afl_banner, basename(program));
    gethostname(stats.host, sizeof stats.host - 1);
    return stats;
}

void figures_start(struct figures *figures, uint64_t now)
{
    figures->started_ns = figures->rate_ns = now;
    figures->rate_execs = odometer_executions(figures->odometer);
}

static void refresh_speed(struct figures *figures, uint64_t now)
{
    struct stats *stats = figures->stats;
    uint64_t run_ms = odometer_ms(figures->odometer);
    stats->last_update = (uint64_t)time(NULL);
    stats->run_time = run_ms / 1000;
    stats->execs_done = odometer_executions(figures->odometer);
    stats->execs_per_sec = (double)stats->execs_done * 1000 / (double)MAX(run_ms, 1);
    const uint64_t *spent = figures->account->ns;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        stats->seconds[activity] =
            figures->before->seconds[activity] + (double)spent[activity] / 1e9;
    stats->timeout_share =
        (double)spent[ACTIVITY_TIMEOUTS] / (double)(now - figures->odometer->opened_ns);

    double seconds = (double)(now - figures->rate_ns) / 1e9;
    if (seconds <= 0 || (seconds < 1 && figures->rate_ns != figures->started_ns))
        return;
    stats->execs_ps_now = (double)(stats->execs_done - figures->rate_execs) / seconds;
    double window = MIN((double)(now - figures->started_ns) / 1e9, 60);
    stats->execs_ps_last_min +=
        (stats->execs_ps_now - stats->execs_ps_last_min) * MIN(seconds / window, 1);
    if (seconds >= 1) {
        figures->rate_ns = now;
        figures->rate_execs = stats->execs_done;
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

static void refresh_finds(struct figures *figures)
{
    struct stats *stats = figures->stats;
    const struct output *output = figures->output;
    stats->corpus_count = output->shelves[SHELF_QUEUE].count;
    stats->corpus_found = figures->queue->corpus->found;
    stats->corpus_imported = figures->queue->corpus->imported;
    stats->saved_crashes = output->shelves[SHELF_CRASHES].count;
    stats->saved_hangs = output->shelves[SHELF_HANGS].count;
    stats->unconfirmed_crashes = output->shelves[SHELF_UNCONFIRMED].count;
    stats->saved_limits = output->shelves[SHELF_LIMITS].count;
    stats->unique_bugs = triage_bug_count(figures->triage);
    const struct heap_check *check = figures->queue->heap_check;
    struct heap_check_totals checked =
        check ? heap_check_totals(check) : (struct heap_check_totals){0};
    stats->heap_checks = figures->before->heap_checks + checked.runs;
    stats->heap_check_waiting = checked.waiting;
    const struct fill_check *fills = figures->queue->fill_check;
    stats->fill_check_waiting = fills ? fill_check_waiting(fills) : 0;
    stats->heap_check_share =
        100 * (double)stats->heap_checks / (double)MAX(odometer_executions(figures->odometer), 1);
    stats->suspect_inputs = figures->before->suspect_inputs + checked.suspected;
    stats->cleared_inputs = figures->before->cleared_inputs + checked.cleared;

    const struct novelty_totals *totals = novelty_totals(figures->queue->novelty);
    stats->edges_found = totals->edges;
    stats->total_edges = totals->edges + totals->open_ends;
    stats->bitmap_cvg = 100 * (double)totals->edges / (double)MAX(stats->total_edges, 1);
    stats->stability = 100 - 100 * (double)totals->unstable / (double)MAX(totals->edges, 1);
}

static void refresh_executor(struct figures *figures)
{
    struct stats *stats = figures->stats;
    const char *reason = reset_guard_reason(figures->reset_guard);
    bool forks = reason || figures->reset_guard->asked == RESET_FORK;
    SET_TEXT(stats->tracer, figures->tracing->tracer->name);
    SET_TEXT(stats->reset, forks ? "fork" : "in-place");
    SET_TEXT(stats->fork_reason, reason ? reason : "");
    snprintf(stats->last_words, sizeof stats->last_words, "%.*s", (int)sizeof stats->last_words - 1,
             executor_point(figures->tracing->executor)->last_words);
    struct pt_stats pt = tracing_stats(figures->tracing);
    stats->pt_losses = figures->before->pt_losses + pt.lossy;
    stats->pt_empty = figures->before->pt_empty + pt.empty;
    stats->pt_unreadable = figures->before->pt_unreadable + pt.unreadable;
    stats->pt_by_libipt = figures->before->pt_by_libipt + pt.by_libipt;
    stats->exec_timeout = figures->timeouts->limit_ns / NS_PER_MS;
    stats->work_timeout_us = figures->timeouts->work_ns / 1000;
}

void figures_refresh(struct figures *figures, uint64_t now)
{
    refresh_speed(figures, now);
    refresh_schedule(figures->stats, sched_status(figures->queue->sched));
    refresh_finds(figures);
    refresh_executor(figures);
}
