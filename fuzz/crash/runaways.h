/* runaways.h: keeps one report and a minimized input for each cause of hangs and limits. Their runs
 * are long, so they wait for their own share of the time. */
#pragma once
#include "fuzz/crash/minimizer.h"
#include "fuzz/run/budget.h"
#include "fuzz/run/timeouts.h"

/* Set `known` as known_bugs.h says and call runaways_open(). It must not move. */
struct runaways {
    struct known_bugs known;

    struct minimizer minimizer;
    ARRAY(struct candidate) waiting;
    struct table loops; /* that have been offered */
    struct budget budget;
    uint64_t opened_ns;
};

void runaways_open(struct runaways *runaways);
void runaways_close(struct runaways *runaways);

/* Let a copy of `input` wait for its plain run, unless one with the same `loop` (hot_loop.h) has.
 * `outcome` is a timeout or a limit. */
void runaways_offer(struct runaways *runaways, struct bytes input, uint64_t chance,
                    enum outcome outcome, uint64_t loop);

/* Take a plain run under `setup` that has such a cause. */
int runaways_record(struct runaways *runaways, const struct crash *crash,
                    const struct crash_setup *setup, struct bytes input, struct error *error);

/* Do what waits, as far as the share allows. Cheap if there is nothing. It makes single runs on
 * `executor`, and changes its timeout and its chance value. `due_ns` is when the campaign is to
 * end, or 0. */
int runaways_work(struct runaways *runaways, struct executor *executor,
                  const struct timeouts *timeouts, uint64_t due_ns, struct error *error);
/* At the end of a campaign: spend a few seconds on what is left, and less if the user waits. */
int runaways_finish(struct runaways *runaways, struct executor *executor,
                    const struct timeouts *timeouts, uint64_t due_ns, bool hurried,
                    struct error *error);
