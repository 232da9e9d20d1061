/* function_route.h: inputs as the arguments of a function: a harness's, or that of --entry. The
 * snapshot is taken at its first entry, and a run ends when it returns. */
#pragma once
#include "forkserver/route.h"

/* In place of a file for --reach-with: the function is called instead of main(). */
#define REACH_NOTHING "none"

extern const struct route function_route;
/* The same snapshot, for runs that call the harness's own mutator (caller/table.h). */
extern const struct route mutator_route;

/* Whether the target's inputs go this way. */
bool function_route_takes(const struct target *target);

/* Whether the target comes to its function. Gives -ENODATA if it ends first, -ETIMEDOUT if it takes
 * too long, and -ENOENT if it ends without ever having had that function. */
int function_route_try(const struct snapshot_search *search, struct error *error);
