/* namespaces.h: starts the target in its own user, mount, pid, network and IPC namespaces. */
#pragma once
#include "forkserver/sandbox/plan.h"

/* Fails, leaving nothing behind, if the machine denies any part of that. Once the target's process
 * exists, its failures go straight to the fuzzer. */
int namespaces_start(struct plan *plan, struct error *error);
