/* relocation.h: finds a working directory again after it has moved, alone or with the output. */
#pragma once
#include "util/base.h"

/* The directory that now stands for `old`, in which `program` was run on `old_input`. That file is
 * now at the absolute path `input`. The caller frees the result. */
char *relocation_find(const char *old, const char *program, const char *old_input,
                      const char *input);

/* The same for a campaign, of which only the `output` directory is known: `old` if it is there,
 * else the nearest directory above `output` that holds the program, else the present one. */
char *relocation_find_above(const char *old, const char *program, const char *output);

/* `text` with each path below `old` moved below `new`. The caller frees it. */
char *relocation_apply(const char *text, const char *old, const char *new);

/* The part of `path` below `directory`, or all of it. */
const char *relocation_shorten(const char *path, const char *directory);

/* Whether two files' names are equal up to the first dot, as a library's are in two versions. */
bool relocation_is_namesake(const char *name, const char *other);
