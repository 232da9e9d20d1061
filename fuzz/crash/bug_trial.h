/* bug_trial.h: tells whether other inputs show the same bug, as cheaply as it can. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/crash/crash.h"

struct bug_trial {
    struct crash_setup setup;
    uint64_t signature;
    enum check check;          /* that shows it, or 0 */
    struct executor *executor; /* NULL, or one that quickly rules out inputs that do not crash */
    /* Where a return strays to depends on the build, so such an input is worse than a longer one.
     */
    bool may_stray;
    bool hasty; /* take any crash on the executor for the bug; the caller checks the last */

    /* For a hang or a limit, the executor's runs are cut short. This is what the first one did. */
    enum outcome glimpsed;
    uint32_t hot_edge;
    uint64_t keys; /* of the suspects that show the bug, or 0 */
};

/* Prepare for the bug of `crash`. */
struct bug_trial bug_trial_make(const struct crash_setup *setup, const struct crash *crash);

/* For a hang or a limit, which `setup.expected` says: see what its `input` does on the executor. */
int bug_trial_glimpse(struct bug_trial *trial, struct bytes input, struct error *error);

/* Returns 1 if `input` shows the bug, 0 if not, or a negative errno. */
int bug_trial_run(const struct bug_trial *trial, struct bytes input, struct error *error);

/* For a memory error: let the setup's screening, if any, stand in for the executor. `input` shows
 * the bug. */
int bug_trial_screen(struct bug_trial *trial, struct bytes input, struct error *error);
