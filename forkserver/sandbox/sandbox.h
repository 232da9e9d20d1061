/* sandbox.h: the kinds of confinement, and the limits that hold under all of them. */
#pragma once
#include "util/error.h"

#define SANDBOX_MEMORY_LIMIT  (2 * GIB) /* resident, for the whole tree */
#define SANDBOX_DISK_LIMIT    (256 * MIB)
#define SANDBOX_FILE_LIMIT    65536
#define SANDBOX_PROCESS_LIMIT 256
#define SANDBOX_THREAD_LIMIT  4096

enum confinement {
    CONFINEMENT_NONE, /* only with target.unconfined */
    CONFINEMENT_NAMESPACES,
    CONFINEMENT_LANDLOCK,
};

/* Find the confinement that targets get on this machine, by starting one. For Landlock, `error`
 * says why namespaces cannot be used. If there is none, that is an error. */
int sandbox_probe(enum confinement *confinement, struct error *error);
