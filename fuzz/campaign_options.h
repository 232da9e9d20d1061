/* campaign_options.h: all that the user can say about one instance of the fuzzer. */
#pragma once
#include "forkserver/common/checks.h"
#include "fuzz/crash/bug_ids.h"
#include "fuzz/monitor/limits.h"
#include "fuzz/run/observer.h"
#include "fuzz/run/tracing.h"
#include "sched/settings.h"

/* The campaign borrows what these point to. Lists are NULL or NULL-terminated. */
struct campaign_options {
    const struct target *target;
    const char *const *modules;
    enum tracer_choice tracer;
    enum reset_mode reset;
    uint64_t timeout_ns; /* -t, or 0 */
    uint64_t hang_ns;    /* AFL_HANG_TMOUT, or 0 */

    const char *const *seeds; /* NULL for the built-in ones */
    bool must_resume;         /* -i - */
    const char *root, *name;
    bool any_program; /* resume even if the last session fuzzed another program */
    const char *command_line;

    bool main;
    const char *const *foreign;
    uint64_t sync_ns; /* between rounds; 0 is as often as is cheap */
    bool no_sync, final_sync;

    const char *const *dictionaries;
    uint64_t min_size, max_size;
    bool only_ascii; /* in mutants */
    uint64_t random_seed;
    uint64_t chance; /* to start with, or CHANCE_REAL for a new one */
    struct sched_settings sched;
    bool explore_crashes; /* -C */
    bool no_trim, no_solver;
    check_set checks;
    struct bug_ids ignored;

    struct campaign_limits limits;
    /* Ends the campaign when set. It is cleared for the last work, which it can then end too. */
    volatile sig_atomic_t *stop;
    struct notes notes;
    struct campaign_observer observer;
};
