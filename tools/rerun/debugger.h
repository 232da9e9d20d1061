/* debugger.h: `run --gdb`. The process forks: the child runs the target and holds it at the fault,
 * and the parent becomes gdb. So gdb is an ancestor of what it attaches to, as many kernels ask. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* Returns only in the child, with a socket to the parent, or with a negative errno. If the child
 * ends without debugger_attach(), the parent exits as it did. */
int debugger_fork(struct error *error);

/* Have gdb attach to the target at `crash`, and wait until it has ended. */
int debugger_attach(int parent, const struct crash *crash, const struct crash_setup *setup,
                    struct bytes input, struct error *error);
