/* routes.h: which route a target's inputs take. */
#pragma once
#include "forkserver/route.h"
#include "props/program.h"

const struct route *route_of(const struct target *target);

/* Leave those wrappers untraced that only pass the input on in runs from `point`. */
void route_spare_wrappers(const struct snapshot_point *point, const struct target *target,
                          struct program *program);
