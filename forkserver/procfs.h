/* procfs.h: what /proc says of a process or thread. */
#pragma once
#include <sys/types.h>

/* The file /proc/`pid`/`name`, or empty if that cannot be read. It has a NUL after its `*size`
 * bytes, and `size` may be NULL. The caller frees it. */
char *procfs_read(pid_t pid, const char *name, size_t *size);
