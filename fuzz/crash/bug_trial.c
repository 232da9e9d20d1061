#include "fuzz/crash/bug_trial.h"

#include "fuzz/run/chances.h"
#include "fuzz/run/timeouts.h"
#include "util/clock.h"

struct bug_trial bug_trial_make(const struct crash_setup *setup, const struct crash *crash)
{
    struct bug_trial trial = {*setup, crash->signature, crash->allocator != ALLOCATOR_OWN};
    trial.setup.timeout_ns = timeouts_duration(&crash->result) * 5 + 200 * NS_PER_MS;
    return trial;
}

static bool is_same(const struct bug_trial *trial, const struct crash *crash)
{
    return crash->result.outcome == OUTCOME_CRASH && crash->signature == trial->signature;
}

int bug_trial_run(const struct bug_trial *trial, struct bytes input, struct error *error)
{
    struct run_result quick = {OUTCOME_CRASH};
    if (trial->executor)
        chances_replay(trial->executor, trial->setup.chance);
    int code = trial->executor ? executor_run(trial->executor, input, 0, &quick, NULL, error) : 0;
    if (code || quick.outcome != OUTCOME_CRASH)
        return code;
    if (trial->hasty && trial->executor)
        return 1;
    AUTO_CRASH struct crash *crash = NULL;
    code = (trial->check_heap ? crash_run_checked : crash_run_plain)(&crash, &trial->setup, input,
                                                                     error);
    /* An input that gains a heap error would be reported as that. */
    if (!code && !trial->check_heap && is_same(trial, crash))
        code = crash_find_cause(&crash, &trial->setup, input, error);
    return code ? code : is_same(trial, crash);
}
