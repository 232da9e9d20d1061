#include "forkserver/pools.h"

#include <string.h>

#include "props/module.h"

const struct pool pools[POOL_COUNT] = {
    {"G_SLICE=always-malloc", {"libglib-"}},
    {"PYTHONMALLOC=malloc", {"python", "libpython"}},
    {"USE_ZEND_ALLOC=0", {"php", "libphp"}},
};

bool pool_is_used(const struct pool *pool, const struct program *program)
{
    for (uint32_t i = 0; i < program_module_count(program); i++)
        for (size_t j = 0; j < COUNT_OF(pool->files) && pool->files[j]; j++)
            if (!strncmp(program_module(program, i)->name, pool->files[j], strlen(pool->files[j])))
                return true;
    return false;
}
