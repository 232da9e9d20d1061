/* stored.h: the coverage that instances have stored, as far as it belongs to the files that are
 * there now. Nothing is run. */
#pragma once
#include "fuzz/store/instances.h"
#include "fuzz/store/listing.h"
#include "props/covered.h"

/* Set the `reach` of `covered`, and zero the rest. */
struct stored {
    struct covered covered;
    bool has_start_up;  /* some instance has stored the target's start-up */
    name_list problems; /* sentences, each once: what is left out or in doubt, and why */
};

/* Add an instance's edges, except for those of modules that are gone or have changed. */
void stored_add(struct stored *stored, const struct instance *instance);
void stored_free(struct stored *stored);

/* Whether the coverage of one of a campaign's instances counts. An afl-fuzz beside ours runs
 * another build, and they import what it finds. */
bool stored_counts(const instance_list *instances, const struct instance *instance);
