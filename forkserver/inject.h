/* inject.h: puts the agent into a stopped process. */
#pragma once
#include <sys/types.h>

#include "forkserver/common/channel.h"
#include "util/error.h"

/* `pid` is our tracee at the entry of a system call, and `memory` its /proc/PID/mem. Leaves it
 * stopped at the agent's entry point, with `*registers` as they were just before that call.
 * Returns our own descriptor of an empty memory file that the agent will map as its channel. */
int inject_agent(pid_t pid, int memory, struct registers *registers, struct error *error);
