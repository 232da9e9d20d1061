/* inspection.h: watches one plain run, and fills in the record of its crash. */
#pragma once
#include "fuzz/crash/crash_record.h"
#include "fuzz/crash/rust_panics.h"

struct inspection {
    struct plain_observer observer; /* for the options of the run */
    struct rust_panics panics;
    bool follows_panics;
    bool false_alarm;
};

/* `inspection` must not move. Following panics takes the registers that watch a byte. */
void inspection_start(struct inspection *inspection, struct program *program, bool follows_panics);
void inspection_stop(struct inspection *inspection);

/* Fill in a zeroed `crash`, once `plain` has a result. */
void inspection_record(struct inspection *inspection, const struct plain *plain,
                       struct crash *crash);
