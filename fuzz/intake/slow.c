#include "fuzz/intake/slow.h"

#include "fuzz/crash/hot_loop.h"
#include "fuzz/intake/path_table.h"
#include "fuzz/run/chances.h"
#include "util/alloc.h"

/* A run with new coverage gets this many work timeouts at once, whatever the budget. Any other new
 * path gets a probe, which shows where it spends its time. */
#define NOVEL_FACTOR 8
#define PROBE_FACTOR 2
#define IDLE_NS      (20 * NS_PER_MS)

void slow_open(struct slow *slow)
{
    ladder_init(&slow->ladder);
    slow->probes = (struct budget){.percent = 1, .advance_ns = 250 * NS_PER_MS};
    name_list names = {0};
    backlog_list(&slow->backlog, &names);
    array_each (name, &names)
        ladder_add(&slow->ladder, (struct climber){.file = *name, .origin = origin_parse(*name)});
    array_free(&names);
}

void slow_close(struct slow *slow)
{
    ladder_free(&slow->ladder);
    table_free(&slow->loops);
}

enum progress {
    PROGRESS_CUT_SHORT, /* again */
    PROGRESS_OUTCOME,
    PROGRESS_USELESS, /* it passed -t and then exited: no hang, but too slow to fuzz */
};

/* Returns an enum progress, or a negative errno. */
static int run_for(struct slow *slow, struct bytes input, uint64_t timeout_ns,
                   struct longer_run *run, struct error *error)
{
    TIME_SCOPE(slow->account, ACTIVITY_TIMEOUTS);
    executor_set_timeout(slow->executor, timeout_ns);
    int code = executor_run(slow->executor, input, 0, &run->result, &run->hits, error);
    if (code)
        return code;
    bool timed_out = run->result.outcome == OUTCOME_TIMEOUT;
    bool useless = run->result.outcome == OUTCOME_EXIT &&
                   timeouts_duration(&run->result) > slow->timeouts->limit_ns;
    slow->stats->total_timeouts += timed_out;
    if (timed_out || useless)
        novelty_accept_timeout(slow->novelty, run->hits);
    if (useless)
        return PROGRESS_USELESS;
    return timed_out && timeout_ns < slow->timeouts->hang_ns ? PROGRESS_CUT_SHORT
                                                             : PROGRESS_OUTCOME;
}

/* Put a copy of the input on the ladder: on disk if it has new coverage. */
static int let_wait(struct slow *slow, struct bytes input, struct climber climber, bool novel,
                    struct error *error)
{
    if (novel) {
        int code = backlog_add(&slow->backlog, input, &climber.origin, &climber.file, error);
        if (code)
            return code;
    } else if (ladder_has_path(&slow->ladder, climber.rung, climber.path)) {
        return 0;
    } else {
        climber.input = (struct bytes){alloc_copy(input.data, input.size), input.size};
    }
    ladder_add(&slow->ladder, climber);
    return 0;
}

int slow_take(struct slow *slow, struct bytes input, const struct run_result *first,
              const struct origin *origin, struct longer_run *run, struct error *error)
{
    slow->stats->total_timeouts++;
    /* The solver's budget has to pay for the timeouts that it causes. */
    if (slow->account->current != ACTIVITY_SOLVING)
        time_account_transfer(slow->account, ACTIVITY_TIMEOUTS, first->ns);

    const struct timeouts *timeouts = slow->timeouts;
    struct climber climber = {.origin = *origin,
                              .path = first->checksum,
                              .loop = table_get(&slow->loops, first->checksum),
                              .rung = ladder_rung_after(timeouts->work_ns)};
    uint64_t started = clock_ns();
    if (climber.loop)
        return let_wait(slow, input, climber, false, error);
    if (!first->novel && !budget_allows(&slow->probes, started))
        return 0;

    uint64_t factor = first->novel ? NOVEL_FACTOR : PROBE_FACTOR;
    uint64_t timeout_ns = MIN(timeouts->work_ns * factor, timeouts->hang_ns);
    int progress = run_for(slow, input, timeout_ns, run, error);
    if (progress < 0)
        return progress;
    if (!first->novel)
        budget_spend(&slow->probes, started, clock_ns());
    if (progress == PROGRESS_OUTCOME && run->result.outcome != OUTCOME_TIMEOUT)
        return 1;
    climber.loop = *path_table_slot(&slow->loops, climber.path) =
        hot_loop_key(&run->result, run->hits);
    if (progress != PROGRESS_CUT_SHORT)
        return progress == PROGRESS_OUTCOME;
    climber.rung = ladder_rung_after(timeout_ns);
    return let_wait(slow, input, climber, run->result.novel, error);
}

void slow_release(struct slow *slow, struct climber *climber, bool dealt_with)
{
    if (dealt_with && climber->file)
        backlog_remove(&slow->backlog, climber->file);
    climber_free(climber);
}

static void climb(struct slow *slow, struct climber *climber, const struct longer_run *run)
{
    if (climber->file) {
        free((void *)climber->input.data);
        climber->input = (struct bytes){0};
    }
    climber->loop = hot_loop_key(&run->result, run->hits);
    climber->rung++;
    ladder_add(&slow->ladder, *climber);
}

int slow_work(struct slow *slow, struct climber *climber, struct longer_run *run,
              struct error *error)
{
    uint64_t started = clock_ns();
    if (started < slow->due_ns)
        return 0;
    if (!ladder_next(&slow->ladder, started, climber)) {
        slow->due_ns = started + IDLE_NS;
        return 0;
    }
    if (climber->file)
        climber->input = backlog_read(&slow->backlog, climber->file);
    if (!climber->input.data) {
        slow_release(slow, climber, false);
        return 0;
    }
    uint64_t timeout_ns = ladder_timeout(climber->rung, slow->timeouts->hang_ns);
    chances_replay(slow->executor, climber->origin.chance);
    int progress = run_for(slow, climber->input, timeout_ns, run, error);
    ladder_charge(&slow->ladder, climber, started, clock_ns());
    if (progress == PROGRESS_OUTCOME)
        return 1;
    if (progress == PROGRESS_CUT_SHORT)
        climb(slow, climber, run);
    else
        slow_release(slow, climber, progress == PROGRESS_USELESS);
    return MIN(progress, 0);
}
