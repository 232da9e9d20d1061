/* preload.h: keeps the checking allocator in programs that are started with an environment of their
 * own, as by `env -i`. The agent does the same for those that a run starts. */
#pragma once
#include <sys/types.h>

#define PRELOAD_PATH_SIZE 512

/* Copy the path by which `pid` preloads that library, or nothing. */
void preload_find(pid_t pid, char path[PRELOAD_PATH_SIZE]);

/* `tid` is stopped at the end of execve(). Have it preload `path`, unless it does. */
void preload_keep(pid_t tid, const char *path);
