/* worker.h: the process that runs the inputs. */
#pragma once

void worker_snapshot(void);

/* The life of a new worker. */
_Noreturn void worker_main(void);

/* The calling process has exited, or has been killed by a signal. */
_Noreturn void worker_exited(int code);
_Noreturn void worker_killed(int signal);
/* The run, whose threads and children are gone, has slept for too long. */
_Noreturn void worker_timed_out(void);
