/* set_aside.h: keeps a user's file safe while its path is used for something else.
 *
 * The file is renamed to a dot file in its directory, which keeps its links, mode and times and
 * costs the same at any size. One that cannot be renamed, such as a mount point, is copied to
 * /var/tmp. Either way it is whole on the disk at every moment, in a place that depends on nothing
 * but the path and the user. As a container loses its /var/tmp, a spare copy goes to the directory
 * `output`, unless that is NULL. The caller sees to it that only one process is at work on a path.
 */
#pragma once
#include "util/error.h"

bool set_aside_exists(const char *path, const char *output);

/* Set aside what is at `path`, if anything, and leave a file of the same mode to overwrite. */
int set_aside(const char *path, const char *output, struct error *error);

/* Put it back, if it exists, in place of what is at `path`. */
int set_aside_put_back(const char *path, struct error *error);

/* The same after a kill. What is at `path` may be the user's work by now, so it is kept too, as
 * NAME.found-after-kill.N in the directory where the file was aside. */
int set_aside_recover(const char *path, const char *output, struct error *error);
