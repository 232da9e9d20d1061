/* reaching.h: finds the inputs that reach some code, by running each. */
#pragma once
#include "tools/coverage/collection.h"

/* Append the absolute paths of the inputs of a measured collection that reach `name` (goal.h). Of a
 * campaign, those are the queue and the crashes. `*tried` gets how many there are in all. */
int reaching_find(name_list *paths, size_t *tried, const struct collection *collection,
                  const char *name, struct error *error);
