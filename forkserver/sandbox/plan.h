/* plan.h: one launch, as the sandbox program sees it. That is short-lived, and frees none of it. */
#pragma once
#include <sys/types.h>

#include "forkserver/sandbox/protocol.h"
#include "util/array.h"

typedef ARRAY(const char *) path_list;

/* What the target is to get in place of a file that has changed. */
struct stand_in {
    const char *path;
    int fd;
};

/* A symbolic link to one, which may have gone as well. */
struct stand_in_link {
    const char *path, *destination;
};

struct plan {
    struct request request;
    struct bytes input, library;
    const char *program;
    const char *program_stand_in; /* its path among the stand-ins, or NULL */
    const char *input_file;       /* absolute, or NULL */
    bool input_is_relative;       /* as the user gave it */
    const char *extension;        /* or NULL */
    const char *output_directory; /* resolved; NULL if there is none or the target works in it */
    const char *directory;        /* the working directory, resolved */
    path_list arguments, environment;
    ARRAY(struct stand_in) stand_ins;
    ARRAY(struct stand_in_link) stand_in_links;
    mode_t umask; /* the target's; the sandbox has none */

    /* Set by the kind of confinement. */
    struct reply reply;
    int store;
    bool stand_ins_mounted;
    const char *stand_in_home; /* takes their tree if they are not mounted */
    int listener_socket;       /* takes the listener of landlock_calls.h to the sandbox program */
    const char *home; /* the path at which the target sees the input directory and the library */
};

int plan_read(struct plan *plan, struct error *error);

/* The value of a variable in the target's environment, or NULL. */
const char *plan_variable(const struct plan *plan, const char *name);
void plan_set_variable(struct plan *plan, const char *name, const char *value);

/* The directories in which any program may write: the working directory, those for temporary
 * files, and HOME. Resolved. */
path_list plan_usual_directories(const struct plan *plan);

/* The end of `argument` that could be a path, as in "x", "--out=x" and "-o/x"; NULL if it has
 * @@. */
const char *plan_argument_path(const char *argument);

/* `path` made absolute, with links, "." and ".." resolved. It need not exist. */
char *path_resolve(const char *path);
char *path_parent(const char *path);
/* Whether `path` is `directory` or lies below it; both are resolved. */
bool path_within(const char *path, const char *directory);
/* Whether it lies in /proc, /sys or /dev, and not in /dev/shm. */
bool path_is_kernels(const char *path);
