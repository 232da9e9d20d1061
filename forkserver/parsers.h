/* parsers.h: finds the system's shells and utilities that do more with the input than pass it on.
 * In doubt they do. */
#pragma once
#include "forkserver/involved.h"

/* Add those from the stage `top` down to `parsers`. */
void parsers_find(struct wrapper_set *parsers, const struct involved *involved, size_t top);
/* Add the interpreters among them that only pass the input on to a program that they start. */
void parsers_find_couriers(struct wrapper_set *couriers, const struct involved *involved,
                           size_t top);
