/* spin.h: finds where a plain run that does not end spends its time.
 *
 * Wherever the run is stopped, the innermost calls soon return. The first function that does not is
 * to blame, and breakpoints on all its instructions show the loop. */
#pragma once
#include "fuzz/crash/crash_record.h"

/* `crash` has the result of `plain`, a timeout or a limit. Give it its cause, unless the run ends
 * meanwhile. The thread is left stopped there. Returns whether its memory is large and growing. */
bool spin_explain(struct crash *crash, struct plain *plain, struct program *program);
