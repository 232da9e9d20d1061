/* pools.h: the switches that make a runtime take each block from malloc(), where it would otherwise
 * cut them from a pool in which no check sees their bounds. */
#pragma once
#include "props/program.h"

#define POOL_COUNT 3

struct pool {
    const char *setting;  /* NAME=VALUE */
    const char *files[2]; /* how the names of that runtime's files begin */
};
extern const struct pool pools[POOL_COUNT];

/* Whether `program` has loaded that runtime, as far as the names of its files tell. */
bool pool_is_used(const struct pool *pool, const struct program *program);
