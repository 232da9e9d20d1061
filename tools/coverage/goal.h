/* goal.h: the code that a user means by a function's name, a line or an address. */
#pragma once
#include "props/covered.h"

/* Its extents are of locations. */
typedef extent_list goal;

/* Find `name` in the modules of `covered`. It is a function, by its symbol or as the source spells
 * it, inlined or not; FILE:LINE, where the file may be the end of a path; or MODULE+0xADDRESS. */
int goal_find(goal *found, const struct covered *covered, const char *name, struct error *error);

bool goal_is_reached(const goal *wanted, const struct executed *executed);
