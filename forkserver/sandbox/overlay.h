/* overlay.h: makes a directory writable without letting a change reach it. */
#pragma once
#include "forkserver/sandbox/copy.h"
#include "util/error.h"

struct overlays {
    int store;
    int count; /* of directories made in the store, which are named by number */
    struct allowance allowance;
    bool has_real_directories; /* some could only be mounted as they are, read-only */
};

/* A path that leads to the open file `fd`, even once it is mounted over. The caller frees it. */
char *overlay_path_of(int fd);

/* Cover `path` with a writable likeness of the directory `lower`. */
int overlay_mount(struct overlays *overlays, int lower, const char *path, struct error *error);
/* Cover `path` with an empty, writable directory. */
int overlay_mount_empty(struct overlays *overlays, const char *path, struct error *error);
