#include "tools/coverage/builds.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "fuzz/store/edge_file.h"
#include "util/alloc.h"
#include "util/file.h"

static struct module *find_build(const struct program *program, struct module *module)
{
    for (uint32_t i = 0; i < program_module_count(program); i++)
        if (module_fingerprint(program_module(program, i)) == module_fingerprint(module))
            return program_module(program, i);
    return NULL;
}

static int open_build(struct program *program, const char *path, struct module **module,
                      struct error *error)
{
    int code = program_open_module(program, path, module, error);
    if (!code)
        *module = find_build(program, *module);
    return code;
}

static int add_unpacked(struct program *program, uint64_t key, const char *path,
                        const char *content, struct module **module, struct error *error)
{
    *module = program_find_unpacked(program, key);
    if (*module)
        return 0;
    AUTO_FREE char *data = NULL;
    size_t size;
    int code = file_read(content, GIB, &data, &size, error);
    if (code)
        return code;
    *module = program_add_unpacked(program, key, path, (struct bytes){(uint8_t *)data, size});
    return *module ? 0 : error_set(error, -ENOEXEC, "cannot read the unpacked code in %s", path);
}

int builds_adopt(struct program *program, struct module *foreign, struct module **module,
                 struct error *error)
{
    *module = find_build(program, foreign);
    if (*module)
        return 0;
    if (foreign->unpacked)
        return add_unpacked(program, foreign->unpacked, foreign->path, foreign->content, module,
                            error);
    int code = open_build(program, foreign->path, module, error);
    if (!code && module_fingerprint(*module) != module_fingerprint(foreign))
        return error_set(error, -ESTALE, "%s changed while it ran: try again", foreign->path);
    return code;
}

/* Where no fingerprint is stored, the time of the file's last change tells, which neither a copy
 * nor touch can set back. */
static bool is_older(const char *path, uint64_t unix_time)
{
    struct stat status;
    return stat(path, &status) == 0 && (uint64_t)status.st_ctime < unix_time;
}

static int open_stored(struct program *program, const struct edge_file_module *stored,
                       const struct instance *instance, struct module **module, struct error *error)
{
    struct error cause;
    int code =
        stored->is_unpacked && stored->fingerprint
            ? add_unpacked(program, stored->fingerprint, stored->path, stored->path, module, &cause)
            : open_build(program, stored->path, module, &cause);
    if (code)
        return error_set(error, code, "A module is left out of the stored coverage: %s",
                         cause.message);
    if (stored->fingerprint && stored->fingerprint != module_fingerprint(*module))
        return error_set(error, -ESTALE, "%s has changed since its coverage was stored",
                         stored->path);
    if (!stored->fingerprint && !is_older(stored->path, instance->stats.start_time))
        return error_set(error, -ESTALE, "%s may have changed since its coverage was stored",
                         stored->path);
    return 0;
}

static location relocate(struct module *const *modules, location place)
{
    return location_make(modules[location_module(place)]->index, location_address(place));
}

/* An edge from another build rarely starts at a branch that can go there. */
static bool fits(const struct program *program, struct edge edge)
{
    const struct module *module = program_module(program, location_module(edge.branch));
    uint64_t address = location_address(edge.branch);
    struct flow flow;
    if (!instruction_flow(&flow, module_bytes(module, address), address))
        return false;
    if (flow.kind == FLOW_CONDITIONAL)
        return edge.destination == location_make(module->index, flow.target) ||
               edge.destination == location_make(module->index, flow.next);
    return flow.kind == FLOW_INDIRECT_JUMP || flow.kind == FLOW_INDIRECT_CALL;
}

/* Give the edges of `file` the locations of `program`. */
static int take_over(struct edge_file *file, struct program *program,
                     const struct instance *instance, struct error *error)
{
    AUTO_FREE struct module **modules = alloc_zeroed(file->modules.count + 1, sizeof *modules);
    for (size_t i = 0; i < file->modules.count; i++) {
        int code = open_stored(program, &file->modules.items[i], instance, &modules[i], error);
        if (code)
            return code;
    }
    array_each (stored, &file->edges) {
        const struct edge_file_module *module =
            &file->modules.items[location_module(stored->edge.branch)];
        stored->edge = (struct edge){relocate(modules, stored->edge.branch),
                                     relocate(modules, stored->edge.destination)};
        if (!module->fingerprint && !fits(program, stored->edge))
            return error_set(error, -ESTALE, "%s has changed since its coverage was stored",
                             module->path);
    }
    return 0;
}

int builds_add_stored(struct covered *covered, const struct instance *instance, struct error *error)
{
    struct edge_file file = {0};
    int code = edge_file_read(&file, instance->directory, error);
    if (code == -ENOENT || (!code && !file.edges.count))
        code = error_set(error, -ENODATA, "%s has no stored coverage", instance->directory);
    if (!code)
        code = take_over(&file, covered->reach->program, instance, error);
    for (size_t i = 0; !code && i < file.edges.count; i++)
        covered_add(covered, file.edges.items[i].edge, file.edges.items[i].inputs);
    edge_file_free(&file);
    return code;
}

static bool has_other_build(const struct covered *covered, const struct module *module)
{
    const struct program *program = covered->reach->program;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *other = program_module(program, i);
        if (other != module && table_find(&covered->modules, i) &&
            strcmp(other->soname ?: other->name, module->soname ?: module->name) == 0)
            return true;
    }
    return false;
}

bool builds_comparable(const struct covered *first, const struct covered *second)
{
    const struct program *program = first->reach->program;
    bool has_program = false, shares_program = false;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        bool shared = table_find(&second->modules, i);
        if (!table_find(&first->modules, i))
            continue;
        if (!shared && has_other_build(second, module))
            return false;
        has_program |= module_is_program(module);
        shares_program |= module_is_program(module) && shared;
    }
    return shares_program || !has_program;
}
