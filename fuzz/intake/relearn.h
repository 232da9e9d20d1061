/* relearn.h: runs the faults that earlier sessions saved, so that they are not saved again. */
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
    struct triage *triage; /* NULL, unless the crashes have no reports yet */
    uint64_t hang_ns;
    const struct campaign_observer *observer;
    const struct notes *notes;

    enum shelf shelf; /* that is being run */
};

int relearn_faults(struct relearn *relearn, const struct output *output, struct error *error);
