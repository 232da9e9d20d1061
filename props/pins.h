/* pins.h: holds on to the programs, libraries and scripts of a target as they were when first
 * seen, so that a rebuild does not change what is being tested. Nothing is left on any disk. */
#pragma once
#include <sys/stat.h>

#include "util/array.h"
#include "util/error.h"

/* A launch may see the pinned files in a tree of its own that stands for "/". This is the name of
 * its root, by which any process can tell a path in it. The digits keep it from being a user's. */
#define PINS_TREE_NAME "slime-pt-pins-9f4c27d1b86e03a5"

struct pin {
    char *path;    /* resolved */
    char *content; /* where any process of ours can read what the file held */
    int fd;
    struct stat status;
    bool copied;    /* else it is a package's file, which is replaced but never rewritten */
    bool stands_in; /* the target is to get `content`, whatever is at `path` now */
};

/* A path by which the target has come to a pinned file. */
struct pin_name {
    char *name;
    struct pin *pin;
    bool is_link; /* a symbolic link, in a directory whose path is resolved */
};

/* Set `notes`, and leave the rest zero. */
struct pins {
    struct notes notes;
    ARRAY(struct pin *) files;
    ARRAY(struct pin_name) names;
    unsigned changes;     /* how often more pins have come to stand in */
    uint64_t launched_ns; /* by CLOCK_REALTIME_COARSE */
};

/* The pin that `name` stands for, or NULL. */
const struct pin *pins_find(const struct pins *pins, const char *name);

/* The same, pinning the file on first sight. Gives NULL for what is no ELF program, library or #!
 * script, and for a file written since the last launch began, as the target may have made it. */
const struct pin *pins_keep(struct pins *pins, const char *name);

void pins_note_launch(struct pins *pins);

/* Look for files that have changed, say so the first time, and return `changes`. The quick form
 * leaves out those of packages. */
unsigned pins_check(struct pins *pins);
unsigned pins_check_quickly(struct pins *pins);

void pins_free(struct pins *pins);

/* The end of `path` that follows the root of a tree of pins, or all of it. */
const char *pins_real_path(const char *path);
