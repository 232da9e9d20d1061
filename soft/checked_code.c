#include "soft/checked_code.h"

#include <elfutils/libdw.h>
#include <fnmatch.h>
#include <string.h>

#include "forkserver/heap/arena.h"
#include "props/instruction.h"
#include "soft/check_protocol.h"
#include "util/alloc.h"

#define RESOLVER_LIMIT KIB /* bytes */

static const struct routine routines[] = {ROUTINES};

static bool has_name(const char *name, const char *pattern)
{
    return !fnmatch(pattern, name, 0);
}

static void add_routine(struct checked_code *code, uint64_t entry, size_t index)
{
    uint64_t *slot = table_slot(&code->routines, entry);
    *slot = *slot ?: index + 1;
}

/* A resolver names each of the variants that it chooses from. */
static void add_variants(struct checked_code *code, const struct symbol *resolver, size_t index)
{
    struct instruction instruction;
    for (uint64_t address = resolver->start;
         address < resolver->start + MIN(resolver->size, RESOLVER_LIMIT) &&
         instruction_decode(&instruction, module_bytes(code->module, address), address);
         address = instruction.flow.next) {
        uint64_t named =
            instruction.flow.kind == FLOW_NEXT && instruction.info.operand_count_visible == 2
                ? instruction_named_address(&instruction, &instruction.operands[1], code->module)
                : 0;
        if (named && module_is_code(code->module, named))
            add_routine(code, named, index);
    }
}

static void take_symbol(void *context, const struct symbol *symbol)
{
    for (size_t i = 0; i < COUNT_OF(routines); i++) {
        if (strcmp(symbol->name, routines[i].name) != 0)
            continue;
        if (symbol->is_resolver)
            add_variants(context, symbol, i);
        else
            add_routine(context, symbol->start, i);
    }
}

/* One that is linked in may have no name, but has to ask the loader for the unwind tables. */
static bool may_have_unwinder(const struct module *module)
{
    return (module_is_program(module) && module->is_static) ||
           has_name(module->name, "libunwind*") || symbols_imports(module, "_dl_find_object") ||
           symbols_imports(module, "dl_iterate_phdr");
}

static void find_routines(struct checked_code *code)
{
    symbols_each(code->module, take_symbol, code);
    extent_list all = {0};
    eh_frame_list(code->module, &all);
    array_each (extent, &all)
        if (table_find(&code->routines, extent->start))
            array_push(&code->bodies, *extent);
    array_free(&all);
    array_sort(code->bodies.items, code->bodies.count, sizeof *code->bodies.items);
}

struct checked_code *checked_code_open(const struct mapping *mapping)
{
    struct checked_code *code = alloc_zeroed(1, sizeof *code);
    const struct module *module = mapping->module;
    if (mapping->path && strstr(mapping->path, "/" ARENA_LIBRARY))
        code->kind = CODE_ALLOCATOR;
    else if (!module || has_name(module->name, "ld-linux*") || has_name(module->name, "ld-2*"))
        code->kind = CODE_TRUSTED;
    if (code->kind != CODE_CHECKED)
        return code;
    code->module = module;
    code->tables = dwarf_getcfi_elf(module->elf);
    code->has_own_stacks = module_is_go(module);
    code->has_unwinder = may_have_unwinder(module);
    bool is_program = module_is_program(module);
    bool is_c_library = has_name(module->name, "libc[.-]*") || has_name(module->name, "ld-musl*");
    if (is_c_library || (is_program && module->is_static))
        find_routines(code);
    code->reads_ahead = is_c_library || (is_program && module->is_static && !code->bodies.count);
    return code;
}

void checked_code_close(struct checked_code *code)
{
    if (!code)
        return;
    dwarf_cfi_end(code->tables);
    table_free(&code->routines);
    array_free(&code->bodies);
    free(code);
}

bool checked_code_covers(const struct checked_code *code, uint64_t address)
{
    if (code->kind != CODE_CHECKED)
        return false;
    const struct extent *bodies = code->bodies.items;
    size_t rank = array_rank(bodies, code->bodies.count, sizeof *bodies, address);
    if (rank && extent_holds(bodies[rank - 1], address))
        return false;
    return !code->has_own_stacks || eh_frame_at(code->tables, address) != STACK_FRAME_UNKNOWN;
}
