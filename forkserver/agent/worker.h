/* worker.h: the process that runs the inputs, and the ways in which a run ends. */
#pragma once
#include "forkserver/common/outcome.h"

/* The life of a new worker. */
_Noreturn void worker_main(void);

/* The calling process has exited, or has been killed by a signal. If it is the worker, the run ends
 * with it. */
_Noreturn void worker_exited(int code);
_Noreturn void worker_killed(int signal);
/* In any process: the run has timed out, or has passed a limit. */
_Noreturn void worker_stop(enum outcome how, int code);
/* In the worker: the run, which may end so, can only wait. */
_Noreturn void worker_rested(void);
