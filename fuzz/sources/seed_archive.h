/* seed_archive.h: seeds from a zip archive. */
#pragma once
#include "util/error.h"

/* Write the archive's files to `directory`, side by side and under names of our own. One that is
 * damaged or too large is skipped with a note. */
int seed_archive_unpack(const char *path, const char *directory, const struct notes *notes,
                        struct error *error);
