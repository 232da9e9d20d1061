/* target_check.h: whether a campaign is about to fuzz the program that the user means.
 *
 * `argv` is the target's command, and `image` the path of the snapshot's program. */
#pragma once
#include "forkserver/route.h"
#include "props/program.h"
#include "util/error.h"

/* The default output directory makes it easy to mix two programs' finds by accident. Gives -EEXIST
 * if the instance's `directory` holds a campaign on another, or only a note with `any_program`. */
int target_check_resuming(const char *directory, const char *const *argv, const char *image,
                          bool any_program, const struct notes *notes, struct error *error);

/* After the seeds have run and taken `edges`: say which programs are covered and which are not.
 * Gives -ENOENT if nothing is. */
int target_check_coverage(const struct program *program, uint64_t edges, const char *const *argv,
                          const struct snapshot_point *point, const struct notes *notes,
                          struct error *error);
