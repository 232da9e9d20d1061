/* scheduler.h: chooses which of the target's threads has the next turn, and sees to what follows
 * when none can: time passes, or the run is over. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* The current thread waits, has ended or has had its share. `registers` are its own, and become
 * those of the thread that goes on, which may be the same. */
void scheduler_switch(struct registers *registers);

/* The first process exits, but others live. Let them work, and then end the run. */
_Noreturn void scheduler_outlive(int status);
