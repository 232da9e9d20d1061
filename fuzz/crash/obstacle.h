/* obstacle.h: what keeps a bug from counting as fixed, although its input now ends normally. */
#pragma once
#include "fuzz/crash/known_bugs.h"

/* `last` is such a run, under `setup`. `sample` is an input that the campaign's own command
 * handles, or has no data. Sets `*obstacle` to NULL or to words, which the caller frees. */
int obstacle_find(char **obstacle, const struct known_bugs *known, const struct bug *bug,
                  const struct crash_setup *setup, const struct crash *last, struct bytes sample,
                  struct error *error);
