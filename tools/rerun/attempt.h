/* attempt.h: runs one case of `run` on the plain binary. */
#pragma once
#include "fuzz/crash/invocation.h"
#include "fuzz/crash/retest.h"
#include "tools/options/target_options.h"
#include "tools/rerun/cases.h"

/* What the command line says. Borrows what it points to. */
struct attempt_options {
    struct target typed; /* as it was parsed; without arguments, each bug has its own command */
    const struct target_options *given; /* finished, if there are arguments */
    struct program *program;
    check_set checks;
    struct bug_ids ignored;
};

/* It must not move. While it lasts, the working directory may be that of its bug. */
struct attempt {
    struct bytes input;
    struct target target; /* that of the setup */
    struct crash_setup setup;
    struct retest result;
    json_t *report;
    bool has_other_arguments; /* than its bug was found with */

    struct invocation invocation; /* for a bug */
    struct target_options own;
    bool newly_confined; /* its bug was found with --no-sandbox */
    char *input_path;    /* as seen from the working directory */
    int home;
};

/* Call attempt_end() even after a failure. */
int attempt_run(struct attempt *attempt, const struct run_case *run_case,
                const struct attempt_options *options, struct error *error);
void attempt_end(struct attempt *attempt);
