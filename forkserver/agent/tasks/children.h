/* children.h: the calls that start processes and wait for them. A child keeps the agent. */
#pragma once
#include "forkserver/agent/base/thread.h"

/* fork, vfork, or a clone call that makes no thread. `registers` are the caller's, and in the new
 * process become the child's. */
long children_start(const struct call *call, struct registers *registers);

/* wait4 or waitid. The crash of a child that could not report it is seen here. */
call_maker children_await;

/* Reap those that have ended and that the target has not waited for. */
void children_reap(void);

/* A process of the run has been killed by `signal`, which may make the run a crash. */
void children_note_signal(int signal);
