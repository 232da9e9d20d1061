#include "fuzz/crash/checkable.h"

#include <string.h>
#include <sys/resource.h>

#include "forkserver/heap/arena.h"
#include "forkserver/plain.h"
#include "props/symbols.h"
#include "util/alloc.h"

/* The allocator's arena, and room for the target and the agent. */
#define ADDRESS_SPACE_NEEDED (ARENA_HEAP - ARENA_ADDRESS + ARENA_PAGES * ARENA_PAGE + GIB)
#define DATA_NEEDED          (512 * MIB)

#define IS_BARE "the target is linked statically, and no symbol names its malloc"

/* What the functions of a module say of its allocator. */
struct allocator_marks {
    bool has_malloc, has_free, is_known, is_sanitizer;
};

static void note_mark(void *context, const struct symbol *symbol)
{
    struct allocator_marks *marks = context;
    const char *name = symbol->name;
    marks->has_malloc |= !strcmp(name, "malloc");
    marks->has_free |= !strcmp(name, "free");
    marks->is_known |=
        !strcmp(name, "mallctl") || !strcmp(name, "tc_malloc") || !strcmp(name, "mi_malloc");
    marks->is_sanitizer |= !strcmp(name, "__sanitizer_get_allocated_size");
}

static struct allocator_marks marks_of(const struct module *module)
{
    struct allocator_marks marks = {0};
    symbols_each(module, note_mark, &marks);
    return marks;
}

/* An unknown library's allocator may have entry points that ours does not replace. One in the
 * program itself is replaced by its symbols (forkserver/implant.h). */
bool crash_can_check_heap(const struct program *program)
{
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        if (strncmp(module->name, "libc.", 5) == 0 || strncmp(module->name, "libc-", 5) == 0 ||
            strncmp(module->name, "ld-", 3) == 0)
            continue;
        struct allocator_marks marks = marks_of(module);
        bool is_replaced =
            marks.has_free && !marks.is_sanitizer && (marks.is_known || module_is_program(module));
        if (marks.has_malloc && !is_replaced)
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
static bool is_static_and_bare(const struct program *program)
{
    bool has_libraries = false, traces_static = false, traces_other = false;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        if (module->traced && module->is_static && marks_of(module).has_malloc)
            return false;
        has_libraries |= module->soname != NULL;
        traces_static |= module->traced && module->is_static;
        traces_other |= module->traced && (!module->is_static || module->unpacked);
    }
    return !has_libraries || (traces_static && !traces_other);
}

static char *heap_limit_obstacle(void)
{
    return limit_obstacle(RLIMIT_AS, 'v', ADDRESS_SPACE_NEEDED)
               ?: limit_obstacle(RLIMIT_DATA, 'd', DATA_NEEDED);
}

char *crash_heap_check_obstacle(const struct program *program)
{
    if (!crash_can_check_heap(program))
        return alloc_format("the target has an allocator of its own");
    if (is_static_and_bare(program))
        return alloc_format(IS_BARE);
    return heap_limit_obstacle();
}

const char *crash_bounds_check_obstacle(void)
{
    return plain_has_slots() ? NULL : "this machine has no hardware watchpoints to confirm them";
}

char *crash_origin_check_obstacle(const struct program *program, enum check check)
{
    const char *no_slots = crash_bounds_check_obstacle();
    if (no_slots)
        return alloc_format("%s", no_slots);
    return check == CHECK_LEAK ? crash_heap_check_obstacle(program) : NULL;
}

/* Takes over `no_heap`. */
static check_set say_obstacles(char *no_heap, check_set checks, const struct notes *notes)
{
    const check_set bounds = CHECK_STACK | CHECK_GLOBAL;
    const char *no_bounds = checks & bounds ? crash_bounds_check_obstacle() : NULL;
    if (no_heap && checks & CHECK_HEAP)
        notes_say(notes, "not looking for silent heap errors: %s", no_heap);
    if (no_bounds)
        notes_say(notes, "not looking for silent errors of the stack and globals: %s", no_bounds);
    checks &= ~((no_heap ? CHECK_HEAP : 0) | (no_bounds ? bounds : 0));
    free(no_heap);
    return checks;
}

check_set crash_usable_checks(const struct program *program, check_set checks,
                              const struct notes *notes)
{
    return say_obstacles(crash_heap_check_obstacle(program), checks, notes);
}

void crash_say_unusable_checks(const char *path, check_set checks, const struct notes *notes)
{
    struct module *module;
    bool is_bare = false;
    if (!module_open(&module, path, &(struct error){0})) {
        is_bare = module->is_static && !module_is_go(module) && !marks_of(module).has_malloc;
        module_close(module);
    }
    say_obstacles(is_bare ? alloc_format(IS_BARE) : heap_limit_obstacle(), checks, notes);
}
