/* builds.h: brings modules and edges from elsewhere into one program, in which each build of a
 * module is one module, whatever its path. */
#pragma once
#include "fuzz/store/edge_file.h"
#include "props/covered.h"

/* The module of `program` that is the same build as one of another program. */
int builds_adopt(struct program *program, struct module *foreign, struct module **module,
                 struct error *error);

/* The module that is now at the path of a stored one, whatever its build. */
int builds_open_stored(struct program *program, const struct edge_file_module *stored,
                       struct module **module, struct error *error);

/* Whether edges in these two say something about each other: they have their programs in common,
 * and no module of one is another build of a module of the other. */
bool builds_comparable(const struct covered *first, const struct covered *second);
