/* copy.h: private copies of the user's files, where no overlay can provide them. */
#pragma once
#include <sys/stat.h>

#include "util/base.h"

/* What one launch may still spend on copying. */
struct allowance {
    long files;
    off_t bytes;
};

#define COPY_ALLOWANCE ((struct allowance){256, 4 * MIB})

/* The mode for a copy of `from`. It is ours, so the owner's bits must let us write it if we may
 * write the original. */
mode_t copy_mode(const char *from, const struct stat *status);

/* Make `to` a copy of `from`, whose lstat() is `status`, if it is a symbolic link or a regular
 * file within the allowance. ELF files are never copied: they must keep the paths that the tracer
 * and the reports know them by. Returns whether it did. */
bool copy_entry(const char *from, const struct stat *status, const char *to,
                struct allowance *allowance);
