/* block_history.h: the whole stacks from which heap blocks were allocated and freed. The allocator
 * keeps only a return address for each, so the run is repeated, and stopped at those moments. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* Fill in `allocation` and `release` for each of the list `crashes` that has a block. Where the run
 * goes otherwise, they stay empty. */
int block_history_add(struct crash *crashes, const struct crash_setup *setup, struct bytes input,
                      struct error *error);
