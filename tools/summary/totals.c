#include "tools/summary/totals.h"

#include <time.h>

static void add_work(struct stats *total, const struct stats *one)
{
    total->execs_done += one->execs_done;
    total->execs_per_sec += one->execs_per_sec;
    total->total_timeouts += one->total_timeouts;
    total->corpus_found += one->corpus_found;
    total->corpus_imported += one->corpus_imported;
    total->unique_bugs += one->unique_bugs;
    total->saved_crashes += one->saved_crashes;
    total->total_crashes += one->total_crashes;
    total->unconfirmed_crashes += one->unconfirmed_crashes;
    total->differing_inputs += one->differing_inputs;
    total->saved_hangs += one->saved_hangs;
    total->saved_limits += one->saved_limits;
    total->total_limits += one->total_limits;
    total->pt_losses += one->pt_losses;
    total->pt_empty += one->pt_empty;
    total->pt_unreadable += one->pt_unreadable;
    total->pt_by_libipt += one->pt_by_libipt;
    total->slime_pulls += one->slime_pulls;
    total->slime_replacements += one->slime_replacements;
    total->solver_execs += one->solver_execs;
    total->solver_finds += one->solver_finds;
    for (size_t i = 0; i < STATS_QUEUES; i++) {
        total->slime_queue_pulls[i] += one->slime_queue_pulls[i];
        total->slime_queue_finds[i] += one->slime_queue_finds[i];
        total->slime_queue_execs[i] += one->slime_queue_execs[i];
    }
    if (one->running) {
        total->execs_ps_now += one->execs_ps_now;
        total->execs_ps_last_min += one->execs_ps_last_min;
    }
}

bool totals_comparable(const struct stats *totals, const struct stats *one)
{
    return !one->format_version == !totals->format_version;
}

static void keep_extremes(struct stats *total, const struct stats *one)
{
    total->run_time = MAX(total->run_time, one->run_time);
    total->last_update = MAX(total->last_update, one->last_update);
    total->last_find = MAX(total->last_find, one->last_find);
    total->last_crash = MAX(total->last_crash, one->last_crash);
    total->corpus_count = MAX(total->corpus_count, one->corpus_count);
    total->cycles_done = MAX(total->cycles_done, one->cycles_done);
    total->timeout_share = MAX(total->timeout_share, one->timeout_share);
    if (one->edges_found)
        total->stability = MIN(total->stability, one->stability);
    if (totals_comparable(total, one))
        total->edges_found = MAX(total->edges_found, one->edges_found);
}

/* Prefers our own instances to afl-fuzz's, and then running ones. */
static int precedence(const struct stats *stats)
{
    return 2 * (stats->format_version != 0) + stats->running;
}

struct stats totals_of(const struct stats *instances, size_t count)
{
    const struct stats *lead = instances;
    for (size_t i = 1; i < count; i++)
        if (precedence(&instances[i]) > precedence(lead))
            lead = &instances[i];
    struct stats total = *lead;
    if (!lead->running)
        total.execs_ps_now = total.execs_ps_last_min = 0;
    for (const struct stats *one = instances; one < instances + count; one++) {
        total.running |= one->running;
        if (one != lead) {
            add_work(&total, one);
            keep_extremes(&total, one);
        }
    }
    return total;
}

uint64_t totals_seconds_since(const struct stats *stats, uint64_t then)
{
    uint64_t now = stats->running ? (uint64_t)time(NULL) : stats->last_update;
    return now > then ? now - then : 0;
}
