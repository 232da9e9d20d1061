/* relearn.h: runs the faults that earlier sessions saved, so that they are not saved again. If
 * the target has changed, their reports are brought up to date. */
#pragma once
#include "fuzz/crash/triage.h"
#include "fuzz/intake/fault_edges.h"
#include "fuzz/intake/known_crashes.h"
#include "fuzz/run/observer.h"
#include "fuzz/store/output.h"

/* Borrows what it points to. */
struct relearn {
    struct executor *executor;
    struct fault_edges *edges;
    struct known_crashes *known;
    struct triage *triage;
    bool make_reports; /* the crashes have none yet */
    uint64_t hang_ns;
    const struct campaign_observer *observer;
    const struct notes *notes;

    enum shelf shelf; /* that is being run */
    bool explains_runaways;
};

int relearn_faults(struct relearn *relearn, const struct output *output, struct error *error);
