/* parsers.h: finds the system's shells and utilities that do more with the input than pass it on.
 * In doubt they do. */
#pragma once
#include "forkserver/involved.h"

/* Add those from the stage `top` down to `parsers`. */
void parsers_find(struct wrapper_set *parsers, const struct involved *involved, size_t top);
