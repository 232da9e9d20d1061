#include "fuzz/crash/crash.h"

#include <errno.h>
#include <string.h>

#include "fuzz/crash/confirmers.h"
#include "fuzz/crash/observed_run.h"
#include "fuzz/crash/replay.h"
#include "fuzz/crash/screening.h"
#include "fuzz/run/cpu.h"
#include "util/alloc.h"
#include "util/clock.h"

/* How much longer a run may take under the checking allocator than it did without. */
#define CHECKED_SLOWDOWN 200
/* Of a run that does not end, so much is checked. */
#define RUNAWAY_CHECK_NS NS_PER_SECOND
#define SYMBOLIZING_NS   (30 * NS_PER_SECOND)

static int attempt_plain(struct crash **crash, const struct crash_setup *setup, uint64_t chance,
                         struct bytes input, struct error *error)
{
    struct how how = {ALLOCATOR_OWN, chance, .follows_growth = setup->expected == OUTCOME_LIMIT};
    int code = observed_run(crash, setup, how, input, error);
    if (code || !setup->explains_runaways || how.follows_growth)
        return code;
    /* A leak is one cause, whether the timeout or the limit happens to come first. */
    bool unexplained = (*crash)->result.outcome == OUTCOME_LIMIT && !crash_has_cause(*crash);
    if (!unexplained && !(*crash)->grows)
        return 0;
    AUTO_CRASH struct crash *followed = NULL;
    how.follows_growth = true;
    code = observed_run(&followed, setup, how, input, error);
    if (!code && followed->result.outcome == OUTCOME_LIMIT)
        crash_replace(crash, &followed);
    return code;
}

/* A second run that does not end would only cost time. */
static int run_runaway(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                       struct error *error)
{
    int code = attempt_plain(crash, setup, CHANCE_REAL, input, error);
    if (code || (*crash)->result.outcome != OUTCOME_EXIT || setup->chance == CHANCE_REAL)
        return code;
    AUTO_CRASH struct crash *replayed = NULL;
    code = attempt_plain(&replayed, setup, setup->chance, input, error);
    if (!code && replayed->result.outcome == setup->expected)
        crash_replace(crash, &replayed);
    return code;
}

int crash_run_plain(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                    struct error *error)
{
    if (setup->expected == OUTCOME_TIMEOUT || setup->expected == OUTCOME_LIMIT)
        return run_runaway(crash, setup, input, error);
    return replay_run(attempt_plain, crash, setup, input, error);
}

static int run_confirmers(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                          struct error *error)
{
    int code = replay_run(confirmers_run, crash, setup, input, error);
    if (code || !crash_is_finding(*crash) || (*crash)->grouping != GROUP_BY_ALLOCATION ||
        (*crash)->chance == setup->chance)
        return code;
    /* A coin may have fallen otherwise in the run that watched for the write. */
    AUTO_CRASH struct crash *steady = NULL;
    code = confirmers_run(&steady, setup, setup->chance, input, error);
    if (!code && crash_is_finding(steady) && steady->grouping != GROUP_BY_ALLOCATION)
        crash_replace(crash, &steady);
    return code;
}

static struct screening *create_screening(const struct crash_setup *setup)
{
    struct target target = *setup->target;
    target.snapshot = SNAPSHOT_AT_START;
    return screening_create(
        &(struct executor_options){&target, .timeout_ns = setup->timeout_ns, .stop = setup->stop},
        setup->checks);
}

/* Guard pages need no suspect, but a run that `does_not_end` is too costly to repeat without one.
 */
static int run_screened(struct crash **crash, const struct crash_setup *setup, bool does_not_end,
                        struct bytes input, struct error *error)
{
    struct crash_setup informed = *setup;
    struct screening *own = NULL;
    struct suspects suspects = {0};
    cpu_set_t cpus = cpu_stay();
    int code = 0;
    if (!setup->suspects && setup->checks & CHECKS_OF_ACCESSES &&
        !screening_obstacle(setup->program)) {
        own = setup->screening ? NULL : create_screening(setup);
        code = screening_run(own ?: setup->screening, input, setup->chance, setup->timeout_ns,
                             &suspects, error);
        informed.suspects = code ? NULL : &suspects;
    }
    if (does_not_end && !suspects.count)
        informed.checks = 0;
    *crash = NULL;
    if (code != -EINTR)
        code = run_confirmers(crash, &informed, input, error);
    screening_destroy(own);
    cpu_roam(&cpus);
    return code;
}

int crash_run_checked(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error)
{
    return run_screened(crash, setup, false, input, error);
}

void crash_join_plain(struct crash **errors, struct crash **plain)
{
    bool is_own_bug = false;
    for (struct crash **link = errors; *link;) {
        if ((*link)->check) {
            (*link)->plain = (*plain)->result;
            (*link)->plain_wait_status = (*plain)->plain_wait_status;
            link = &(*link)->later;
            continue;
        }
        is_own_bug |= (*link)->signature == (*plain)->signature;
        crash_free(crash_take_first(link));
    }
    if ((is_own_bug && (*plain)->result.outcome == OUTCOME_CRASH) ||
        crash_is_explained_runaway(*plain))
        crash_append(errors, crash_take_first(plain));
}

/* A sanitizer takes long for its full report, so that is a run of its own. */
static int add_full_report(struct crash *crash, const struct crash_setup *setup, struct bytes input,
                           struct error *error)
{
    struct crash_setup slower = *setup;
    slower.timeout_ns += SYMBOLIZING_NS;
    AUTO_CRASH struct crash *full = NULL;
    int code = observed_run(
        &full, &slower, (struct how){.chance = crash->chance, .symbolizes = true}, input, error);
    if (!code && full->result.outcome == OUTCOME_CRASH && strcmp(full->kind, crash->kind) == 0) {
        free(crash->errors);
        crash->errors = alloc_format("%s", full->errors);
    }
    return code == -EINTR ? 0 : code;
}

int crash_find_cause(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                     struct error *error)
{
    struct run_result plain = (*crash)->result;
    bool has_report = plain.outcome == OUTCOME_CRASH && strstr((*crash)->errors, "    #0 0x");
    int code = has_report ? add_full_report(*crash, setup, input, error) : 0;
    if (code)
        return code;
    if (!setup->checks || setup->expected == OUTCOME_TIMEOUT || setup->expected == OUTCOME_LIMIT)
        return 0;
    struct crash_setup slower = *setup;
    slower.timeout_ns = MIN(setup->timeout_ns * 4, plain.ns * CHECKED_SLOWDOWN) + NS_PER_SECOND;
    bool does_not_end = plain.outcome == OUTCOME_TIMEOUT || plain.outcome == OUTCOME_LIMIT;
    if (does_not_end)
        slower.timeout_ns = MIN(setup->timeout_ns, RUNAWAY_CHECK_NS);
    if (plain.outcome != OUTCOME_EXIT) /* which no lesser error may hide */
        slower.checks &= CHECKS_OF_ACCESSES;
    AUTO_CRASH struct crash *cause = NULL;
    code = run_screened(&cause, &slower, does_not_end, input, error);
    if (!code && crash_is_finding(cause)) {
        crash_join_plain(&cause, crash);
        crash_replace(crash, &cause);
    }
    return code;
}

int crash_examine(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                  struct error *error)
{
    int code = crash_run_plain(crash, setup, input, error);
    return code ? code : crash_find_cause(crash, setup, input, error);
}
