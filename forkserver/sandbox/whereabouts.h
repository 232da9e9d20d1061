/* whereabouts.h: the working directories that the kernel does not know of.
 *
 * Nobody can change another process's directory. So chdir() into the shadow (shadow.h) only seems
 * to work, and where it led is kept here. A process that has no record is where its parent is. */
#pragma once
#include <sys/types.h>

#include "util/array.h"

struct whereabouts_record {
    pid_t process;
    int handle; /* its directory in /proc, which empties when it ends */
    char *path; /* NULL: where the kernel says */
};

/* A zeroed one is empty. */
typedef ARRAY(struct whereabouts_record) whereabouts;

/* Where `thread` works, or NULL if the kernel knows. Valid until the next call. */
const char *whereabouts_get(whereabouts *records, pid_t thread);
void whereabouts_set(whereabouts *records, pid_t thread, const char *path);
