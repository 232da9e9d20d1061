/* placement.h: chooses the addresses of a run's plain anonymous mappings.
 *
 * The kernel would go by what earlier runs have left mapped, and a program's path can depend on an
 * address: on its alignment, its order or its hash. Here it depends on the run's own calls alone,
 * and one size tends to get the same address in every run. */
#pragma once
#include "forkserver/agent/base/agent.h"

#define PLACEMENT_SIZE_LIMIT (128 * MIB)

/* An address that this run has not been given yet, or 0 once it has had many. */
uint64_t placement_choose(size_t size);
void placement_reset(void);

/* A program that the run starts has its modules at the same addresses in every run, away from the
 * snapshot's code and mostly from that of other programs. `key` tells it from those. */
void placement_begin_program(uint64_t key);
uint64_t placement_for_module(size_t size);
