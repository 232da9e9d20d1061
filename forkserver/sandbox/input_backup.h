/* input_backup.h: the file that -f names, when the target has to find its input at that real path.
 *
 * Several launches may use the path at once, and end in any order. The first one sets the user's
 * file aside (set_aside.h) and the last one puts it back. A file that is aside while no launch uses
 * the path was left by a kill. */
#pragma once
#include <sys/types.h>

#include "forkserver/sandbox/set_aside.h"

struct input_backup {
    const char *path; /* NULL if there is nothing to undo */
    int directory;    /* that of the path; it bears the locks */
    off_t locks;
    bool has_original; /* the user had a file there */
    struct {
        char *data; /* NULL if there was no file */
        size_t size;
    } earlier_input; /* of a launch that began before this one */
};

/* Put back what a killed launch left aside. To be called before any use of `path`, which is
 * resolved, even one that cannot change the real file. `output` is the output directory or NULL. */
int input_backup_recover(const char *path, const char *output, struct error *error);

/* Make `path` free to overwrite. `backup` is zeroed, and is to be ended even on failure. */
int input_backup_begin(struct input_backup *backup, const char *path, const char *output,
                       struct error *error);
int input_backup_end(struct input_backup *backup, struct error *error);
