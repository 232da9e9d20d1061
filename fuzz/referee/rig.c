#include "fuzz/referee/rig.h"

#include "util/clock.h"

int rig_open(struct rig *rig, const struct notes *notes, struct error *error)
{
    rig->target.snapshot = rig->mode->snapshot;
    rig->options.target = &rig->target;
    rig->options.program = program_create(rig->modules);
    if (rig->mode->forks)
        rig->options.reset = RESET_FORK;
    if (rig->mode->real_clock)
        rig->options.chance = CHANCE_REAL;
    uint64_t started = clock_ns();
    int code = tracing_open(&rig->tracing, rig->tracer, &rig->options, notes, error);
    rig->start_ns = (clock_ns() - started) / 2; /* the first launch only looks for the input */
    rig->tracer = rig->tracing.choice;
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
