/* rig.h: an executor with coverage, with all that it needs to be opened again in another mode. */
#pragma once
#include "fuzz/referee/mode.h"
#include "fuzz/run/tracing.h"

/* Set the fields above the gap and call rig_open(). It must not move after that. */
struct rig {
    struct target target;
    struct executor_options options; /* the rig sets their target and their program */
    const char *const *modules;      /* as for program_create() */
    enum tracer_choice tracer;
    const struct mode *mode;
    input_list trial_files; /* borrowed, for the first choice of a tracer; may be empty */

    struct tracing tracing;
    bool tracer_was_raced; /* in any mode so far */
    uint64_t start_ns;     /* about how long the target takes to start */
};

/* Close it even after a failure. */
int rig_open(struct rig *rig, const struct notes *notes, struct error *error);
/* Open it anew in a slower mode. The executor and the program are then others. */
int rig_move(struct rig *rig, const struct mode *mode, struct error *error);
/* Does nothing to one that was never opened. */
void rig_close(struct rig *rig);
