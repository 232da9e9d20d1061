/* timers.h: the interval timers, and the other timers that the target had at the snapshot, none of
 * which a fork inherits. A run that creates a POSIX timer costs its worker. */
#pragma once
#include "forkserver/agent/base/sys.h"

void timers_snapshot(void);
void timers_begin_worker(void);
/* Start those that were running, with the time that they had left. */
void timers_begin_run(void);
void timers_end_run(void);

/* alarm or setitimer. */
call_maker timers_change;
/* timer_create. */
call_maker timers_create;
/* Have `make` carry out timer_settime or timerfd_settime. */
long timers_set(const struct call *call, call_maker *make);
