/* wrappers.h: the system's programs that start others and hand data on, known by their paths. */
#pragma once
#include "util/base.h"

enum wrapper_kind {
    WRAPPER_NONE,
    WRAPPER_INTERPRETER, /* is traced unless it is seen only to pass the input on */
    WRAPPER_SHELL,
    WRAPPER_LAUNCHER, /* runs the command that it is given */
    WRAPPER_UTILITY,  /* copies data, or has nothing to do with it */
};

/* Of the program at the real path `path`. One file may be many programs, as busybox is: then
 * `called` is its argv[0], and without that it counts as a shell. */
enum wrapper_kind wrapper_kind(const char *path, const char *called);

/* Whether that program is left untraced, unless it is seen to parse the input. */
bool wrapper_is_spared(const char *path);

/* Whether it lies where the system's packages put their programs. */
bool wrapper_is_of_system(const char *path);

/* Whether some system has a wrapper of this name. */
bool wrapper_has_name(const char *name);

/* The file names of some wrappers. Plain data; a zeroed set is empty. */
struct wrapper_set {
    size_t count;
    char names[24][24];
};

/* These take a path or a name. The first returns whether that is new. */
bool wrapper_set_add(struct wrapper_set *set, const char *path);
bool wrapper_set_has(const struct wrapper_set *set, const char *path);
/* Whether the module at `path` is one of these interpreters, or the library that holds its code. */
bool wrapper_set_has_part(const struct wrapper_set *set, const char *path);
/* Returns whether any of `more` is new. */
bool wrapper_set_join(struct wrapper_set *set, const struct wrapper_set *more);
