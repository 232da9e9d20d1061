/* syscalls.h: sends each system call of the target to the part of the agent that can undo it, as
 * syscall_table.h says. */
#pragma once
#include "forkserver/common/channel.h"

void syscalls_snapshot(void);

/* Carry out the system call that `registers` describe. Their rip is just after the instruction,
 * and on return is where the target goes on. The vector registers are the target's. */
void syscalls_handle(struct registers *registers);
