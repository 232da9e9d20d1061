/* output_hash.h: a hash of what a run writes, taken from its system calls. It is a sum over bytes,
 * so neither the size of a buffer nor the order of threads matters. Freestanding. */
#pragma once
#include "forkserver/common/world.h"

/* The part of a hash that digits and spacing do not change. */
static inline uint32_t output_hash_words(uint64_t hash)
{
    return (uint32_t)hash;
}

/* What to add for a call that the host is about to make. Once it has threads or children, only
 * standard output and error count, since how often they wake each other is a matter of timing. */
uint64_t output_hash_of(const struct world_host *host, const struct call *call);
