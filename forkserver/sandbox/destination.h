/* destination.h: finds out where another process's system call leads. */
#pragma once
#include <sys/types.h>

#include "forkserver/common/syscall_table.h"

/* Whether `call`, which opens a file or gives a socket address, would write to a FIFO or a Unix
 * socket on a read-only mount. `thread` waits in that call, and has the same mounts as we. */
bool destination_is_foreign(pid_t thread, const struct call *call);
