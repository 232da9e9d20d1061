/* input_backup.h: the file that -f names, when the target has to find it at its real path.
 *
 * Several launches may have it at once, and end in any order. So the first one saves the user's
 * file in a backup that they all lock, and the last one puts that back. */
#pragma once
#include <time.h>

#include "util/error.h"

struct file_state {
    struct {
        bool exists;
        struct timespec times[2];
    } header;
    char *content;
    size_t size;
};

struct loan {
    const char *path; /* NULL if there is none */
    struct file_state found;
    char *backup_path;
    int backup;
};

/* Remember the file as it is, with the backup in `directory`. */
int loan_begin(struct loan *loan, const char *path, const char *directory, struct error *error);
void loan_end(const struct loan *loan);
