/* awaited.h: the descriptors that a thread under ptrace waits to read from. */
#pragma once
#include <sys/types.h>

#include "forkserver/common/syscall_table.h"
#include "util/array.h"

typedef ARRAY(int) descriptor_list;

/* Those that `call` reads, accepts from or polls, and those in an epoll set among them. The caller
 * frees the list. */
descriptor_list awaited_descriptors(pid_t tid, const struct call *call);
