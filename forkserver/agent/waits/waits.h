/* waits.h: the calls that may wait. One that cannot go on does not block in the kernel, where it
 * would hold up the other threads and the made-up clock: its thread gives up the turn. */
#pragma once
#include "forkserver/agent/base/thread.h"

/* `turn` is in a call at the snapshot. If it sleeps there, no run has to make that again. */
void waits_snapshot(struct turn *turn);

/* Have `make` carry out any call. Gives SYSCALL_WAITS if it is to be made again, once the scheduler
 * has come back to this thread. */
long waits_make(const struct call *call, call_maker *make);
