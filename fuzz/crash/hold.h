/* hold.h: repeats a plain run, and leaves it stopped at its fault for a debugger to attach to. It
 * is as confined as any, and has the allocator and the chance value that the fault needs. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* It must not move. A zeroed struct holds nothing. */
struct hold {
    pid_t thread; /* stopped by SIGSTOP, and traced by nobody */

    struct plain *plain;
    struct target target;
    struct plain_observer observer;
    const struct crash *crash;
    bool lenient; /* any signal of the right number will do */
};

/* `crash` has a cause, and is what `input` did under `setup`. Release it even after a failure. */
int hold_at_cause(struct hold *hold, const struct crash *crash, const struct crash_setup *setup,
                  struct bytes input, struct error *error);
/* End the run. */
void hold_release(struct hold *hold);
