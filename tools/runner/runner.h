/* runner.h: an executor with coverage, for commands that run inputs without fuzzing. */
#pragma once
#include "tools/options/target_options.h"

struct runner {
    struct program *program;
    struct tracing tracing;
    int cpu_claim;
};

/* Bind to a CPU, catch the stop signals, and open an executor as `options` say; they must outlive
 * the runner, and so must `sample`. Close it even after a failure. */
int runner_open(struct runner *runner, const struct target_options *options, struct bytes sample,
                const struct notes *notes, struct error *error);
/* Does nothing to a zeroed struct. */
void runner_close(struct runner *runner);
