/* landlock.h: Landlock's rules, for each kind of confinement. They apply to the calling process. */
#pragma once
#include "forkserver/sandbox/plan.h"

/* The first version of Landlock that can do each thing. */
enum {
    LANDLOCK_ABI_REFER = 2, /* allow a file to move to another directory */
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_SIGNALS = 6,
    LANDLOCK_ABI_SOCKET_PATHS = 9,
};

/* In place of namespaces: only the store and the input can be changed, and, if Landlock is new
 * enough, only the target's own processes signalled. */
int landlock_confine_to_store(const struct plan *plan, struct error *error);

/* Within namespaces: files can be opened for writing only below `writable`, and, if Landlock is new
 * enough, only the target's own Unix sockets reached. Needs LANDLOCK_ABI_REFER. */
int landlock_confine_to_mounts(const struct plan *plan, const path_list *writable,
                               struct error *error);
