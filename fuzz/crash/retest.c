#include "fuzz/crash/retest.h"

#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/likeness.h"
#include "fuzz/crash/report_fields.h"
#include "util/clock.h"

/* What shells and the loader give for a program that cannot be started. */
#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND      127

/* One value gives the same run each time, so later runs are all as they are. */
#define REPLAYS 3
/* Of the timeout. */
#define CHECKED_SLOWDOWN 4

/* At least `least` runs, and more up to `most` while there is time. */
struct patience {
    unsigned least, most;
    uint64_t ns;
};

static struct patience patience_for(const struct bug *bug)
{
    static const struct patience glance = {2}, steady = {10},
                                 unknown = {40, 200, 2 * NS_PER_SECOND},
                                 flaky = {100, 1000, 10 * NS_PER_SECOND};
    bool is_flaky =
        bug->steadiness == STEADINESS_FLAKY || crash_report_flag(bug->report, "replayed");
    if (bug->fixed)
        return is_flaky ? unknown : glance;
    if (is_flaky)
        return flaky;
    return bug->steadiness == STEADINESS_STEADY ? steady : unknown;
}

const char *retest_doubt(const struct crash *crash)
{
    int status = crash->result.status;
    if (crash->result.outcome != OUTCOME_EXIT)
        return NULL;
    if (status == EXIT_NOT_EXECUTABLE || status == EXIT_NOT_FOUND)
        return "the target exits as it does when a program cannot be started";
    return crash->took_input ? NULL : "the target exits before it reads its input";
}

/* crash_find_cause() would pass over a run that does not end under the checking allocator. */
static int run_with_check(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                          struct error *error)
{
    int code = crash_run_plain(crash, setup, input, error);
    enum outcome outcome = code ? OUTCOME_COUNT : (*crash)->result.outcome;
    if (outcome != OUTCOME_EXIT && outcome != OUTCOME_CRASH)
        return code ?: crash_find_cause(crash, setup, input, error);
    AUTO_CRASH struct crash *checked = NULL;
    struct crash_setup slower = *setup;
    slower.timeout_ns *= CHECKED_SLOWDOWN;
    if ((code = crash_run_checked(&checked, &slower, input, error)))
        return code;
    if (checked->result.outcome == OUTCOME_CRASH) {
        crash_join_plain(&checked, crash);
        crash_replace(crash, &checked);
    } else if (outcome == OUTCOME_EXIT && checked->result.outcome != OUTCOME_EXIT) {
        crash_replace(crash, &checked);
    }
    return 0;
}

static int run_once(struct retest *retest, const struct bug *bug, struct crash_setup setup,
                    struct bytes input, struct error *error)
{
    crash_free(retest->crash);
    retest->crash = NULL;
    if (retest->runs++ >= REPLAYS)
        setup.chance = CHANCE_REAL;
    if (bug->check)
        return run_with_check(&retest->crash, &setup, input, error);
    int code = crash_run_plain(&retest->crash, &setup, input, error);
    if (code || (retest->runs > 1 && retest->crash->result.outcome == OUTCOME_EXIT))
        return code;
    return crash_find_cause(&retest->crash, &setup, input, error);
}

/* Of an input's errors, the one that is `bug` goes first. */
static void choose_error(struct crash **errors, const struct bug *bug,
                         const struct crash_setup *setup)
{
    if (crash_bring_forward(errors, bug->current_signature ?: bug->signature))
        return;
    crash_each (crash, *errors) {
        json_auto_t *report = crash_report(crash, setup, "input");
        if (likeness_shows(bug->report, report)) {
            crash_bring_forward(errors, crash->signature);
            return;
        }
    }
}

int retest_run(struct retest *retest, const struct bug *bug, const struct crash_setup *setup,
               struct bytes input, struct error *error)
{
    *retest = (struct retest){0};
    struct crash_setup own = *setup;
    own.chance = setup->chance ?: bug->chance;
    own.expected = bug->outcome;
    own.explains_runaways |= bug->outcome != OUTCOME_CRASH;
    struct patience patience = patience_for(bug);
    uint64_t end = clock_ns() + patience.ns;
    while (retest->runs < patience.least || (retest->runs < patience.most && clock_ns() < end)) {
        int code = run_once(retest, bug, own, input, error);
        if (!code && retest->crash->later)
            choose_error(&retest->crash, bug, &own);
        if (code || retest->crash->result.outcome != OUTCOME_EXIT)
            return code;
        retest->doubt = retest_doubt(retest->crash);
        if (retest->crash->result.idle && !crash_report_flag(bug->report, "lingers"))
            retest->doubt =
                "the target now waits for ever, which it did not when the bug was found";
        if (retest->doubt)
            return 0;
    }
    return 0;
}
