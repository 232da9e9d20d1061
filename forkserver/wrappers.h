/* wrappers.h: tells a program that only runs another from one that has a helper. */
#pragma once
#include <stdbool.h>

/* Whether `first`, the first program of the command `argv`, is there to run the program `reader`:
 * it is a shell or an interpreter, or the command names the reader. Both are paths. */
bool wrappers_is_one(const char *const *argv, const char *first, const char *reader);
