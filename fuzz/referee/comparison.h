/* comparison.h: whether the fuzzer runs one input as the plain binary does.
 *
 * Runs differ only if they keep doing so, and in something on which all the plain runs agree. What
 * the executor's chance value explains is no difference. */
#pragma once
#include "fuzz/referee/reference.h"

struct comparison {
    bool differs;
    enum likeness likeness;          /* as far as the runs are known to be alike */
    struct run_result fuzzed, plain; /* runs that show it */
    bool plain_crashed;              /* in any run with the real clock */
    bool started_programs;           /* the plain run did, besides the first */
    bool needs_reader;               /* it ends only because a wrapper stops reading */
};

/* `executor` was opened with `options`, whose timeout is that for a hang. Its own timeout is
 * changed. Nothing beyond `wanted` is compared. Where the runs match, this takes one plain run. */
int comparison_make(struct comparison *comparison, struct executor *executor,
                    const struct executor_options *options, enum likeness wanted,
                    struct bytes input, struct error *error);

/* The difference in words. The caller frees them. */
char *comparison_describe(const struct comparison *comparison);
