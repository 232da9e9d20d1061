/* remote.h: makes system calls in a thread that is stopped under ptrace at the end of one of its
 * own, and passes descriptors to and from it through its door (common/guest.h). All functions
 * give a result or -errno, and leave the thread as it was. */
#pragma once
#include <sys/types.h>

#include "forkserver/common/syscall_table.h"

/* The call must not block. */
long remote_call(pid_t thread, const struct call *call);

/* Gives the number that our `fd` gets in the thread. `door` is our end. */
long remote_give(pid_t thread, int door, int fd, bool closes_on_exec);

/* Gives our descriptor of a new socket in the thread's network namespace. */
long remote_socket(pid_t thread, int door, int family, int type);
