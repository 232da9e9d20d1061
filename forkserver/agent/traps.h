/* traps.h: the agent's handler for every signal. Some stand for what native code asks of the
 * agent, and the rest are the target's. */
#pragma once
#include "forkserver/agent/tasks/signals.h"

signal_catcher traps_catch;

/* A system call that has come by a jump (forkserver/call_sites.h). */
_Noreturn void traps_enter(struct registers *registers);
