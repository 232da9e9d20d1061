/* known_crashes.h: tells from a run's result alone whether a crash deserves a closer look. */
#pragma once
#include "forkserver/common/outcome.h"
#include "util/table.h"

/* One path can hold two bugs, so one in this many of its crashes is looked at again. */
#define CRASHES_PER_LOOK 256
/* So many depths of the stack are news at one instruction. They tell the callers of a function like
 * memcpy apart. */
#define DEPTHS_PER_SITE 8

/* A zeroed struct knows none. */
struct known_crashes {
    struct table paths;  /* to the number of crashes since the first look */
    struct table sites;  /* instructions, each with a depth of the stack */
    struct table depths; /* by instruction: how many of `sites` it has */
    struct table inputs; /* hashes of those that were saved */
};

void known_crashes_free(struct known_crashes *known);

/* Returns whether the site is new. */
bool known_crashes_learn_site(struct known_crashes *known, struct fault_site site);

/* Whether the crash's path is due for a look. It stays so until known_crashes_count_path(). */
bool known_crashes_path_is_due(const struct known_crashes *known, const struct run_result *crash);
void known_crashes_count_path(struct known_crashes *known, const struct run_result *crash);

void known_crashes_learn_input(struct known_crashes *known, struct bytes input);
bool known_crashes_has_input(const struct known_crashes *known, struct bytes input);
