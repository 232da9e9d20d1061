/* timers.h: the interval timers, and the other timers that the target had at the snapshot, none of
 * which a fork inherits. A run that creates or sets one of those others costs its worker. */
#pragma once
#include "forkserver/agent/base/sys.h"

void timers_snapshot(void);
void timers_begin_worker(void);
/* Start those that were running, with the time that they had left. */
void timers_begin_run(void);
void timers_end_run(void);

/* alarm or setitimer. */
call_maker timers_change;

/* Whether the snapshot or the run has started any of these timers. */
bool timers_may_run(void);
/* The nanoseconds until the alarm rings, or 0 if there is none. */
uint64_t timers_until_alarm(void);
/* Bring the alarm so much nearer. */
void timers_hasten(uint64_t ns);
