/* call_sites.h: lets the C library of a native snapshot jump to the agent, where its system calls
 * would each cost a signal. Any other call still traps.
 *
 * The `syscall`, or failing that the load of a constant before it, becomes a jump of the
 * same size to filler between functions. That goes on to a landing in the agent, which knows where
 * to return. No other instruction moves, and only registers that a system call overwrites are used
 * on the way. */
#pragma once
#include "props/layout.h"

/* `memory` is the /proc/PID/mem of the process that has `layout`, and the agent in it. */
void call_sites_redirect(const struct layout *layout, int memory);
