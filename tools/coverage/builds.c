#include "tools/coverage/builds.h"

#include <errno.h>
#include <string.h>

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

int builds_open_stored(struct program *program, const struct edge_file_module *stored,
                       struct module **module, struct error *error)
{
    if (stored->is_unpacked && stored->fingerprint)
        return add_unpacked(program, stored->fingerprint, stored->path, stored->path, module,
                            error);
    return open_build(program, stored->path, module, error);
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
