/* sanitizer_options.h: what the target is told in ASAN_OPTIONS and its like. */
#pragma once
#include "forkserver/target.h"

#define SANITIZER_VARIABLES 5
extern const char *const sanitizer_variables[SANITIZER_VARIABLES];

/* The entry NAME=VALUE for variable number `which`. `own` has the user's value for each, or "".
 * Only if the target `symbolizes` does a report have names and the stacks of allocations, which
 * take long. The caller frees it. */
char *sanitizer_options_entry(size_t which, const char *const own[SANITIZER_VARIABLES],
                              const struct target *target);
