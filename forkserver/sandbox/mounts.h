/* mounts.h: the target's view of the files when it has namespaces. Everything is read-only, but
 * for overlays that keep their changes in the store, a tmpfs that vanishes with the namespace. */
#pragma once
#include "forkserver/sandbox/plan.h"

/* What has to be found out before entering the namespaces. */
struct survey {
    path_list writable; /* the directories to overlay, parents first */
    path_list sockets;  /* the paths at which other processes listen */
};

struct survey mounts_survey(const struct plan *plan);

/* Build the view, from inside the namespaces, and set the plan's store and home. */
int mounts_build(struct plan *plan, const struct survey *survey, struct error *error);
