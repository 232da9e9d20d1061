/* injected_call.h: changes a thread that is stopped under ptrace from the inside. */
#pragma once
#include <sys/types.h>

#include "forkserver/common/syscall_table.h"

/* Write to its memory, even where that holds code. Returns whether that worked. */
bool injected_patch(pid_t tid, uint64_t address, const void *bytes, size_t size);

/* Have it make a system call, from where it stands, which is in none. Returns the result. */
long injected_call(pid_t tid, struct call call);

/* Take it from the stop that reports an execve to the program's first instruction. */
void injected_leave_exec(pid_t tid);
