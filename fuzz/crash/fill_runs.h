/* fill_runs.h: runs inputs translated, with all new heap blocks and stack frames filled
 * (soft/fill_protocol.h). The executor is opened on first need. Its snapshot is taken as the
 * program starts, since main() has its frame long before it turns to the input. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/crash/crash_setup.h"
#include "soft/soft.h"

/* Set the first, and leave the rest zero. It must not move once it has run. */
struct fill_runs {
    const struct crash_setup *setup; /* borrowed, for its target and its flag */
    char *obstacle;                  /* why the target cannot be run so, once that is known */
    struct fill_orders orders;
    uint8_t doubts[FILL_CONTEXTS]; /* how often each has been looked into */

    bool is_judged, is_exempt; /* see fill_runs_see_unset() */
    struct target target;
    struct executor_options options; /* with a program of its own */
    struct executor *executor;
};

/* A context with so many doubts needs no further look. */
#define FILL_SETTLED 3

void fill_runs_close(struct fill_runs *runs);

/* False for a sanitizer build, which keeps its own checks, and for Go, which sets all its memory.
 * Behind a wrapper, that may show only once the runs have begun. */
bool fill_runs_see_unset(struct fill_runs *runs);

/* Prepare for runs of `input`, whose plain run may take `timeout_ns`. CHANCE_REAL stands for any
 * value. Returns 1, or 0 if there is an obstacle. */
int fill_runs_begin(struct fill_runs *runs, struct bytes input, uint64_t chance,
                    uint64_t timeout_ns, struct error *error);

/* One run by `plan`, with its output hash. Afterwards, see soft_filled(). */
int fill_runs_run(struct fill_runs *runs, struct bytes input, const struct fill_plan *plan,
                  struct run_result *result, struct error *error);

/* Whether both runs came to an end by themselves, and not with the same outcome and output. */
bool fill_results_differ(const struct run_result *a, const struct run_result *b);
/* Whether they did, and with the same. */
bool fill_results_agree(const struct run_result *a, const struct run_result *b);
