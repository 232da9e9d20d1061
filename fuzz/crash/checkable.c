#include "fuzz/crash/checkable.h"

#include <string.h>
#include <sys/resource.h>

#include "forkserver/heap/arena.h"
#include "props/symbols.h"
#include "util/alloc.h"

/* The allocator's arena, and room for the target and the agent. */
#define ADDRESS_SPACE_NEEDED (ARENA_HEAP - ARENA_ADDRESS + ARENA_PAGES * ARENA_PAGE + GIB)
#define DATA_NEEDED          (512 * MIB)

static bool defines(const struct module *module, const char *name)
{
    size_t count;
    const struct symbol *symbols = symbols_list(module, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(symbols[i].name, name) == 0)
            return true;
    return false;
}

/* Another allocator, such as a sanitizer's, has entry points that ours does not replace. */
bool crash_can_check_heap(const struct program *program)
{
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        bool is_libc = strncmp(module->name, "libc.", 5) == 0 ||
                       strncmp(module->name, "libc-", 5) == 0 ||
                       strncmp(module->name, "ld-", 3) == 0;
        if (!is_libc && defines(module, "malloc"))
            return false;
    }
    return true;
}

/* Where its memory is refused, the allocator serves blocks unchecked. */
static char *limit_obstacle(int resource, char option, uint64_t needed)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) || limit.rlim_cur >= needed)
        return NULL;
    return alloc_format("'ulimit -%c' is %lu, and that needs at least %lu; raise or lift the limit",
                        option, limit.rlim_cur / KIB, needed / KIB);
}

/* A wrapper is not traced, and so decides nothing. The file of a packed program is static, whatever
 * is packed in it. */
static bool is_static(const struct program *program)
{
    bool has_libraries = false, traces_static = false, traces_other = false;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        has_libraries |= module->soname != NULL;
        traces_static |= module->traced && module->is_static;
        traces_other |= module->traced && (!module->is_static || module->unpacked);
    }
    return !has_libraries || (traces_static && !traces_other);
}

char *crash_heap_check_obstacle(const struct program *program)
{
    if (!crash_can_check_heap(program))
        return alloc_format("the target has an allocator of its own");
    if (is_static(program))
        return alloc_format("the target is linked statically");
    return limit_obstacle(RLIMIT_AS, 'v', ADDRESS_SPACE_NEEDED)
               ?: limit_obstacle(RLIMIT_DATA, 'd', DATA_NEEDED);
}
