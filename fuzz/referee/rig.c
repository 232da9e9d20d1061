#include "fuzz/referee/rig.h"

int rig_open(struct rig *rig, const struct notes *notes, struct error *error)
{
    rig->target.snapshot = rig->mode->snapshot;
    rig->options.target = &rig->target;
    rig->options.program = program_create(rig->modules);
    if (rig->mode->forks)
        rig->options.reset = RESET_FORK;
    if (rig->mode->real_clock)
        rig->options.chance = CHANCE_REAL;
    int code =
        tracing_open(&rig->tracing, rig->tracer, &rig->options, &rig->trial_files, notes, error);
    rig->start_ns = rig->tracing.open_ns / 2; /* the first launch only looks for the input */
    rig->tracer = rig->tracing.choice;
    rig->tracer_was_raced |= rig->tracing.was_raced;
    rig->trial_files = (input_list){0};
    return code;
}

int rig_move(struct rig *rig, const struct mode *mode, struct error *error)
{
    rig_close(rig);
    rig->mode = mode;
    return rig_open(rig, &(struct notes){0}, error);
}

void rig_close(struct rig *rig)
{
    tracing_close(&rig->tracing);
    if (rig->options.program)
        program_destroy(rig->options.program);
    rig->options.program = NULL;
}
