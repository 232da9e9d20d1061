/* file.h: whole files, read at once and written atomically. */
#pragma once
#include "util/error.h"

/* Read all of `path`, which may be a pipe or a /proc file. The caller frees `*data`, which has
 * a NUL after its `*size` bytes; `size` may be NULL. Gives -EFBIG past `limit` bytes. */
int file_read(const char *path, size_t limit, char **data, size_t *size, struct error *error);

/* Write all of `content` to `fd`. Returns 0 or -errno. */
int file_write_all(int fd, struct bytes content);

/* Make `path` hold `content`. Whenever this process dies, the path has all of its old content or
 * all of the new. The temporary file is a dot file in the same directory. A link, device or pipe is
 * written to, never replaced. */
int file_write(const char *path, struct bytes content, struct error *error);
/* The same, and on return both the content and the name would outlast a power cut. It waits for the
 * disk, so it is for what cannot be found again. */
int file_write_durably(const char *path, struct bytes content, struct error *error);

/* mkdir -p. Each new directory is flushed to the disk, so that durable files can lie in it. */
int file_make_directories(const char *path, struct error *error);

void file_cleanup(const int *fd);
/* Closes a local descriptor, unless negative, when it goes out of scope. */
#define AUTO_CLOSE __attribute__((cleanup(file_cleanup)))
