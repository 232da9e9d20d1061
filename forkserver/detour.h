/* detour.h: pins the programs, libraries and scripts that a tracee names, and once the target has
 * been rebuilt, leads its calls to their stand-ins (sandbox/stand_ins.h). */
#pragma once
#include "forkserver/common/syscall_table.h"
#include "forkserver/launch.h"

/* `tid` is about to make `call`. Returns whether an argument was replaced, which the caller must
 * put back when the call returns. */
bool detour_call(const struct launch *launch, pid_t tid, const struct call *call);

/* For the agent: each name that needs a detour and where that leads, as NUL-terminated strings,
 * and then an empty one. */
void detour_list(const struct launch *launch, char *list, size_t capacity);
