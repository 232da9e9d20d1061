/* colour.h: changes as many of an input's bytes as it can without changing its path. An operand
 * that changes with them then shows which bytes it came from. */
#pragma once
#include "fuzz/solve/trial.h"

/* Make `twin` the coloured copy of `input`, which ran as `seed_run`, in about so many runs.
 * Digits stay digits and letters stay letters. */
void colour_input(struct trial *trial, struct bytes input, size_t seed_run, size_t runs,
                  struct rng *rng, byte_array *twin);
