#include "fuzz/crash/bug_trial.h"

#include <errno.h>

#include "fuzz/crash/hot_loop.h"
#include "fuzz/crash/screening.h"
#include "fuzz/run/chances.h"
#include "fuzz/run/timeouts.h"
#include "util/clock.h"

struct bug_trial bug_trial_make(const struct crash_setup *setup, const struct crash *crash)
{
    struct bug_trial trial = {*setup, crash->signature, crash->check};
    if (crash->check)
        trial.setup.checks = crash->check;
    trial.setup.timeout_ns = timeouts_duration(&crash->result) * 5 + 200 * NS_PER_MS;
    trial.may_stray = crash->strayed;
    return trial;
}

static bool is_same(const struct bug_trial *trial, struct crash **errors)
{
    return crash_bring_forward(errors, trial->signature) &&
           (trial->may_stray || !(*errors)->strayed);
}

/* A run on its way to a limit is cut short like a hang. */
static int run_quickly(const struct bug_trial *trial, struct bytes input, enum outcome *outcome,
                       struct hits *hits, struct error *error)
{
    struct run_result result;
    chances_replay(trial->executor, trial->setup.chance);
    int code = executor_run(trial->executor, input, 0, &result, hits, error);
    if (!code)
        *outcome = result.outcome == OUTCOME_LIMIT ? OUTCOME_TIMEOUT : result.outcome;
    return code;
}

int bug_trial_glimpse(struct bug_trial *trial, struct bytes input, struct error *error)
{
    struct hits hits;
    int code = run_quickly(trial, input, &trial->glimpsed, &hits, error);
    if (!code)
        trial->hot_edge = hot_loop_edge(hits);
    return code;
}

/* Returns 1 unless the executor rules the input out. */
static int may_show(const struct bug_trial *trial, struct bytes input, struct error *error)
{
    bool is_runaway = trial->glimpsed != OUTCOME_EXIT;
    enum outcome outcome;
    struct hits hits = {0};
    int code = run_quickly(trial, input, &outcome, is_runaway ? &hits : NULL, error);
    if (code || !is_runaway)
        return code ? code : outcome == OUTCOME_CRASH;
    return outcome == trial->glimpsed &&
           (trial->hot_edge == EDGE_NONE || hot_loop_takes(hits, trial->hot_edge));
}

/* `*keys` stands for the suspects of the trial's check, and is 0 if there are none. */
static int screen(const struct bug_trial *trial, struct bytes input, uint64_t *keys,
                  struct error *error)
{
    struct suspects suspects;
    int code = screening_run(trial->setup.screening, input, trial->setup.chance,
                             trial->setup.timeout_ns, &suspects, error);
    *keys = 0;
    for (size_t i = 0; i < suspects.count; i++)
        *keys += suspect_check(&suspects.items[i]) == trial->check ? suspects.items[i].key | 1 : 0;
    return code == -ENOTSUP ? 0 : code;
}

int bug_trial_screen(struct bug_trial *trial, struct bytes input, struct error *error)
{
    bool may = trial->setup.screening && trial->check & CHECKS_OF_ACCESSES;
    return may ? screen(trial, input, &trial->keys, error) : 0;
}

int bug_trial_run(const struct bug_trial *trial, struct bytes input, struct error *error)
{
    if (trial->keys && trial->setup.screening) {
        uint64_t keys;
        int failure = screen(trial, input, &keys, error);
        if (failure || !keys || (trial->hasty && keys == trial->keys))
            return failure ?: keys != 0;
    }
    int code = trial->executor ? may_show(trial, input, error) : 1;
    if (code <= 0)
        return code;
    if (trial->hasty && trial->executor)
        return 1;
    AUTO_CRASH struct crash *crash = NULL;
    code =
        (trial->check ? crash_run_checked : crash_run_plain)(&crash, &trial->setup, input, error);
    /* An input that gains a memory error would be reported as that. */
    bool may_gain = !trial->check;
    if (!code && may_gain && is_same(trial, &crash))
        code = crash_find_cause(&crash, &trial->setup, input, error);
    return code ? code : is_same(trial, &crash);
}
