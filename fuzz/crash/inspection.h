/* inspection.h: watches one plain run, and fills in the record of its crash. */
#pragma once
#include "fuzz/crash/follower.h"
#include "fuzz/crash/growth.h"
#include "fuzz/crash/rust_panics.h"

struct inspection {
    struct plain_observer observer; /* for the options of the run */
    struct rust_panics panics;
    bool follows_panics;
    bool false_alarm;
    struct growth growth;
    struct follower *follower; /* or NULL */
    uint64_t packed_entry;     /* if not 0, the run is to be repeated with this in `panics` */
};

/* `inspection` must not move. Following panics takes the registers that watch a byte. */
void inspection_start(struct inspection *inspection, struct program *program, bool follows_panics);
/* Also find out what takes the run to a limit. That slows each of its system calls. */
void inspection_follow_growth(struct inspection *inspection, const struct plain *plain);
/* Or show its stops to `follower`, which rules out following panics. */
void inspection_add_follower(struct inspection *inspection, struct follower *follower,
                             struct plain *plain);
void inspection_stop(struct inspection *inspection);

/* Fill in a zeroed `crash`, once `plain` has a result. */
void inspection_record(struct inspection *inspection, const struct plain *plain,
                       struct crash *crash);
