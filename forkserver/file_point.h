/* file_point.h: the snapshot point for inputs in a file, from a watched run. */
#pragma once
#include "forkserver/readers.h"

/* Fill in all of `point` but its route and last words. Returns false if nothing has read the
 * input. */
bool file_point_choose(struct snapshot_point *point, const struct readers *readers,
                       const struct target *target);
