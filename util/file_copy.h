/* file_copy.h: copies one open file into another. */
#pragma once
#include <sys/stat.h>

/* Give the empty file `to` the content of `from`, and the permissions and times in its `status`.
 * The owner can always read the copy. Returns 0, or -1 with errno set. */
int file_copy(int from, int to, const struct stat *status);
