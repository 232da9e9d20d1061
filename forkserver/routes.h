/* routes.h: which route a target's inputs take. */
#pragma once
#include "forkserver/route.h"

const struct route *route_of(const struct target *target);
