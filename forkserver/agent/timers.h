/* timers.h: the timers that the target had at the snapshot, none of which a fork inherits. A run
 * that sets or creates one itself dooms its worker. */
#pragma once
#include <stdbool.h>

void timers_snapshot(void);
void timers_begin_worker(void);
/* Start those that were running, with the time that they had left, or stop them between runs. */
void timers_run(bool on);
