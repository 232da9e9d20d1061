/* retest.h: runs a stored bug's input until it fails, or has ended normally often enough. */
#pragma once
#include "fuzz/crash/bug.h"
#include "fuzz/crash/crash.h"

struct retest {
    struct crash *crash; /* the run that did not end normally, or else the last */
    unsigned runs;
    const char *doubt; /* NULL, or why an exit proves nothing: "the target ..." */
};

/* Why a plain run that exited shows nothing about its input, in those words; or NULL. */
const char *retest_doubt(const struct crash *crash);

/* The input runs under the bug's chance value too, and with the check that found it. The caller
 * frees `retest->crash`, even after a failure. */
int retest_run(struct retest *retest, const struct bug *bug, const struct crash_setup *setup,
               struct bytes input, struct error *error);
