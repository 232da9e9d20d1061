/* import.h: runs the inputs that other fuzzers have found, and decides how often to look. */
#pragma once
#include "fuzz/intake/intake.h"
#include "fuzz/monitor/monitor.h"
#include "fuzz/run/budget.h"
#include "fuzz/store/sync.h"

/* Set the fields above the gap, which are borrowed, and leave the rest zero. It must not move. */
struct import {
    struct executor *executor;
    const struct timeouts *timeouts;
    enum outcome wanted; /* of the inputs in the queue */
    struct intake *intake;
    struct monitor *monitor;
    struct time_account *account;
    const struct notes *notes;
    uint64_t interval_ns; /* between rounds; 0 is as often as is cheap */

    struct sync *sync;
    struct budget restarts;
    uint64_t round_trip_ns; /* to another start-up and back */
    uint64_t due_ns;
    uint64_t running_ns; /* in the present round */
    const char *peer;    /* whose files are running */
};

/* Until it is opened, the other calls do nothing. This fills in `import` and `context`. Starting
 * the target takes about `start_ns`. */
int import_open(struct import *import, struct sync_options options, uint64_t start_ns,
                struct error *error);
void import_close(struct import *import);

int import_now(struct import *import, struct error *error);
int import_if_due(struct import *import, struct error *error);
