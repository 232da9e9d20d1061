#include "props/stretch.h"

#include <elf.h>
#include <string.h>

#include "props/runtime_code.h"

/* Two programs are never in one process. */
static location find_export(const struct traced_code *traced, const struct module *importer,
                            const char *name)
{
    const struct program *program = traced->reach->program;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        if (!table_find(&traced->modules, i) ||
            (module != importer && module_is_program(module) && module_is_program(importer)))
            continue;
        uint64_t address = symbols_export(module, name);
        if (address)
            return location_make(i, address);
    }
    return 0;
}

static bool is_among(const char *name, const char *const *names)
{
    for (; name && *names; names++)
        if (strcmp(name, *names) == 0)
            return true;
    return false;
}

/* These come back only if they fail. */
static bool replaces_program(const char *name)
{
    static const char *const names[] = {"execl",    "execle", "execlp",  "execv",   "execve",
                                        "execveat", "execvp", "execvpe", "fexecve", NULL};
    return is_among(name, names);
}

static bool is_runtime_code(const struct program *program, location place)
{
    return runtime_code_holds(program_module(program, location_module(place)),
                              location_address(place));
}

static void find_target(const struct traced_code *traced, struct code *code,
                        const struct flow *flow, struct stretch *stretch)
{
    struct callee callee = code_callee(code, flow);
    stretch->import = callee.name;
    stretch->by_edge = !callee.name && !flow->target;
    if (callee.address && module_is_code(code->module, callee.address))
        stretch->target = location_make(code->module->index, callee.address);
    else if (callee.name)
        stretch->target = find_export(traced, code->module, callee.name);
    if (stretch->target && is_runtime_code(traced->reach->program, stretch->target))
        stretch->target = 0;
    stretch->comes_back = (callee.name || !stretch->target) && code_call_returns(code, flow) &&
                          !replaces_program(callee.name);
}

struct stretch stretch_read(const struct traced_code *traced, location start)
{
    uint32_t module = location_module(start);
    struct code *code = reach_code(traced->reach, module);
    struct stretch stretch = {start, start, start, FLOW_TRAP};
    struct flow flow;
    do {
        uint64_t address = location_address(stretch.end);
        if (!instruction_flow(&flow, module_bytes(code->module, address), address))
            return stretch;
        stretch.last = stretch.end;
        stretch.end = location_make(module, flow.next);
    } while (flow.kind == FLOW_NEXT);

    stretch.ending = flow.kind;
    stretch.by_edge = flow.kind == FLOW_CONDITIONAL;
    if (flow.kind == FLOW_JUMP || flow.kind == FLOW_INDIRECT_JUMP || flow.kind == FLOW_CALL ||
        flow.kind == FLOW_INDIRECT_CALL)
        find_target(traced, code, &flow, &stretch);
    return stretch;
}

static bool calls_back(const char *name)
{
    static const char *const names[] = {
        "__libc_start_main", "__cxa_atexit", "on_exit",   "pthread_create",
        "pthread_once",      "thrd_create",  "call_once", "qsort",
        "qsort_r",           "bsearch",      "lfind",     "lsearch",
        "tsearch",           "tfind",        "twalk",     NULL};
    return is_among(name, names);
}

/* atexit() is a stub in the module itself, which jumps to the library. */
static const char *import_behind(const struct traced_code *traced, const struct stretch *stretch)
{
    if (!stretch->target)
        return stretch->import;
    struct stretch stub = stretch_read(traced, stretch->target);
    return stub.ending == FLOW_JUMP || stub.ending == FLOW_INDIRECT_JUMP ? stub.import : NULL;
}

void stretch_callbacks(const struct traced_code *traced, const struct stretch *stretch,
                       location_list *list)
{
    if (!calls_back(import_behind(traced, stretch)))
        return;
    struct code *code = reach_code(traced->reach, location_module(stretch->start));
    struct instruction instruction;
    for (uint64_t at = location_address(stretch->start);
         at < location_address(stretch->last) && code_decode(code, at, &instruction);
         at = instruction.flow.next) {
        if (instruction.info.operand_count_visible != 2)
            continue;
        uint64_t named =
            instruction_named_address(&instruction, &instruction.operands[1], code->module);
        if (named && functions_find(code->functions, named).start == named)
            array_push(list, location_make(code->module->index, named));
    }
}

static void add_entry(const struct module *module, uint64_t address, location_list *list)
{
    if (address && module_is_code(module, address))
        array_push(list, location_make(module->index, address));
}

static void add_entry_array(const struct module *module, int64_t tag, int64_t size_tag,
                            location_list *list)
{
    uint64_t start = module_dynamic(module, tag), size = module_dynamic(module, size_tag), address;
    for (uint64_t at = 0; at < size && module_read(module, start + at, &address, sizeof address);
         at += sizeof address)
        add_entry(module, address, list);
}

static uint64_t find_function(const struct module *module, const char *name)
{
    size_t count;
    const struct symbol *symbols = symbols_list(module, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(symbols[i].name, name) == 0)
            return symbols[i].start;
    return 0;
}

static void add_harness(const struct module *module, location_list *list)
{
    uint64_t entry = find_function(module, "LLVMFuzzerTestOneInput");
    add_entry(module, entry, list);
    if (entry)
        add_entry(module, find_function(module, "LLVMFuzzerInitialize"), list);
}

void stretch_module_entries(const struct module *module, location_list *list)
{
    add_harness(module, list);
    if (module_is_program(module))
        add_entry(module, module->entry, list);
    add_entry(module, module_dynamic(module, DT_INIT), list);
    add_entry(module, module_dynamic(module, DT_FINI), list);
    add_entry_array(module, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, list);
    add_entry_array(module, DT_FINI_ARRAY, DT_FINI_ARRAYSZ, list);
}
