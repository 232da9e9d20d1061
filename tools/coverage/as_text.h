/* as_text.h: coverage as text, for a terminal. */
#pragma once
#include <stdio.h>

#include "props/coverage.h"

/* Unless `all` is set, this drops the idle modules, and lists only the largest of the functions
 * that were never reached. */
void as_text_print(FILE *out, struct coverage *coverage, bool all);

/* What only the inputs of `name` reach, and how much only those of `other_name` do. */
void as_text_print_difference(FILE *out, const struct coverage *coverage, const char *name,
                              const char *other_name);
