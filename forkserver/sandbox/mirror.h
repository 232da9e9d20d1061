/* mirror.h: a stand-in for the working directory, in the scratch directory.
 *
 * It repeats the real path from the root down, so that ".." works. Small files are copies, which
 * the target may change; the rest are symbolic links to the real ones, whose changes go to the
 * shadow (shadow.h). */
#pragma once
#include "forkserver/sandbox/plan.h"

/* Build it and enter it. Absolute paths in the arguments and in -f that lead to the usual places
 * for writing are pointed into it, as is HOME, and TMPDIR into the scratch directory. */
int mirror_build(struct plan *plan, struct error *error);
