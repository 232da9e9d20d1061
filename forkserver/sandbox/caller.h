/* caller.h: a thread of the target that waits for the answer to a system call. */
#pragma once
#include <limits.h>
#include <sys/types.h>

#include "util/base.h"

/* These return 0 or -errno. What cannot be read stays as it is. */
int caller_read(pid_t thread, long address, void *out, size_t size);
int caller_read_path(pid_t thread, long address, char path[PATH_MAX]);
int caller_write(pid_t thread, long address, const void *data, size_t size);

/* The path of the thread's open `directory`, or of the kernel's working directory for AT_FDCWD. */
int caller_directory(pid_t thread, int directory, char path[PATH_MAX]);

/* Each gives 0 if the thread has ended. */
pid_t caller_process(pid_t thread);
pid_t caller_parent(pid_t thread);
mode_t caller_umask(pid_t thread);
