/* chores.h: the work on bugs that is done between visits: looking for heap errors, minimizing,
 * and explaining hangs and limits. Each keeps to its own share of the time. */
#pragma once
#include "fuzz/crash/fill_check.h"
#include "fuzz/crash/heap_check.h"
#include "fuzz/intake/findings.h"
#include "fuzz/run/odometer.h"
#include "fuzz/run/timeouts.h"

/* Borrows what it points to. */
struct chores {
    struct executor *executor;
    struct triage *triage;
    struct heap_check *heap_check; /* NULL if it is off */
    const struct timeouts *timeouts;
    const struct odometer *odometer;
    struct time_account *account;
    const struct findings *findings;
    struct fill_check *fill_check; /* NULL if it is off */
    const struct stats *stats;
};

/* Cheap when there is nothing to do. */
int chores_work(const struct chores *chores, struct error *error);
/* At the end: spend a little time on what is left, and less if the user waits. */
int chores_finish(const struct chores *chores, struct error *error);
