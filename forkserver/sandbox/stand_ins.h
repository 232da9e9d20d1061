/* stand_ins.h: gives the target the files that it had before it was rebuilt (props/pins.h). */
#pragma once
#include "forkserver/sandbox/plan.h"

/* Inside the namespaces: mount copies of the plan's stand-ins at their own paths, and set
 * `stand_ins_mounted` if all are there. One that is missing from a read-only directory is not. */
void stand_ins_mount(struct plan *plan);

/* Unless they are mounted, put them in a tree that stands for "/", and whose other entries are
 * links to the real ones. Sets the reply's `stand_in_root`, and the plan's program. */
int stand_ins_place(struct plan *plan, struct error *error);
