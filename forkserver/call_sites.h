/* call_sites.h: lets the C library of a native snapshot jump to the agent, where its system calls
 * would each cost a signal. Any other call still traps.
 *
 * A `syscall` becomes a jump of the same size, to filler nearby. That goes on to a landing in the
 * agent, which knows where to return. No other instruction moves, and the registers that are used
 * on the way are those that a system call overwrites. */
#pragma once
#include "props/layout.h"

/* `memory` is the /proc/PID/mem of the process that has `layout`, and the agent in it. */
void call_sites_redirect(const struct layout *layout, int memory);
