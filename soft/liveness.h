/* liveness.h: whether code needs the flags and registers that it is entered with. */
#pragma once
#include "soft/regions.h"

/* The flags that `inc` changes, and those that `cmp` does. */
#define FLAGS_OF_INC                                                                               \
    (ZYDIS_CPUFLAG_OF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_PF)
#define FLAGS_OF_CMP (FLAGS_OF_INC | ZYDIS_CPUFLAG_CF)

/* Whether the code at `address` is sure to overwrite all of `flags` before it reads any. */
bool liveness_flags_dead(struct regions *regions, struct region *region, uint64_t address,
                         uint32_t flags);

/* The same for all that `cmp` changes, in code that passes none to a callee or a caller. */
bool liveness_flags_unused(struct regions *regions, struct region *region, uint64_t address);

/* A general register that the code at `address` is sure to overwrite before it reads it, or -1. */
int liveness_dead_register(struct regions *regions, struct region *region, uint64_t address);
