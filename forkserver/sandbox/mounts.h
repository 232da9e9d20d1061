/* mounts.h: the target's view of the files when it has namespaces. Everything is read-only, but
 * for overlays that keep their changes in the store, a tmpfs that vanishes with the namespace. */
#pragma once
#include "forkserver/sandbox/plan.h"

struct view {
    path_list writable;        /* the mounts that the target may write in */
    bool has_real_directories; /* some real, read-only ones are mounted below those */
};

/* The directories to overlay, parents first. To be called before entering the namespaces. */
path_list mounts_find_writable(const struct plan *plan);

/* Build the view, from inside the namespaces, and set the plan's store and home. */
int mounts_build(struct plan *plan, const path_list *writable, struct view *view,
                 struct error *error);
