/* builds.h: brings modules and edges from elsewhere into one program, in which each build of a
 * module is one module, whatever its path. */
#pragma once
#include "fuzz/store/instances.h"
#include "props/covered.h"

/* The module of `program` that is the same build as one of another program. */
int builds_adopt(struct program *program, struct module *foreign, struct module **module,
                 struct error *error);

/* Add the edges that an instance has stored. Gives an error, and adds nothing, unless all of them
 * belong to the modules as those are now. */
int builds_add_stored(struct covered *covered, const struct instance *instance,
                      struct error *error);

/* Whether edges in these two say something about each other: they have their programs in common,
 * and no module of one is another build of a module of the other. */
bool builds_comparable(const struct covered *first, const struct covered *second);
