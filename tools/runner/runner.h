/* runner.h: an executor with coverage, for commands that run inputs without fuzzing. */
#pragma once
#include "fuzz/referee/rig.h"
#include "tools/options/target_options.h"

/* Points into itself, so it must not move. */
struct runner {
    struct rig rig;
    int cpu_claim;
};

/* `chance`, or in place of CHANCE_REAL the present date with low bits that are always the same. */
uint64_t runner_chance(uint64_t chance);

/* Bind to a CPU, catch the stop signals, and open an executor as `options` say; they must outlive
 * the runner, and so must `sample`. It starts under runner_chance(`chance`). Close it even after a
 * failure. */
int runner_open(struct runner *runner, const struct target_options *options, struct bytes sample,
                uint64_t chance, const struct notes *notes, struct error *error);
/* The same in another mode than the usual one. */
int runner_open_in(struct runner *runner, const struct mode *mode,
                   const struct target_options *options, struct bytes sample, uint64_t chance,
                   const struct notes *notes, struct error *error);
/* For a command that runs more than one input: find out whether the target lingers, compare some of
 * `files`, or the sample, with their plain runs, and open the executor anew if another mode matches
 * better. If none does, say so. */
int runner_choose_mode(struct runner *runner, const input_list *files, const struct notes *notes,
                       struct error *error);
/* Does nothing to a zeroed struct. */
void runner_close(struct runner *runner);
