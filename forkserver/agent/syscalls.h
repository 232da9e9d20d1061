/* syscalls.h: sends each system call of the target to the part of the agent that can undo it, as
 * syscall_table.h says. */
#pragma once
#include "forkserver/common/channel.h"

void syscalls_snapshot(void);

/* Carry out the system call that `registers` describe. Their rip is just after the instruction.
 * On return they are those with which the target goes on, perhaps in another of its threads. The
 * vector registers are the target's. */
void syscalls_handle(struct registers *registers);

/* The same for a thread that makes no call, but has had the turn for about `ns`. */
void syscalls_yield(struct registers *registers, uint64_t ns);
