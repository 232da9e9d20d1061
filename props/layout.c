#include "props/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/user.h>

#include "props/module.h"
#include "props/runtime_code.h"
#include "util/alloc.h"
#include "util/file.h"

#define MAPS_LIMIT (256 * MIB)
#define DELETED    " (deleted)"

/* The kernel escapes newlines and nothing else. */
static char *unescape(const char *path)
{
    char *copy = alloc_copy(path, strlen(path));
    char *out = copy;
    while (*path) {
        bool newline = !strncmp(path, "\\012", 4);
        *out++ = newline ? '\n' : *path;
        path += newline ? 4 : 1;
    }
    *out = '\0';
    return copy;
}

/* Fills all but the path and the module. Returns the path as written, or NULL for nonsense. */
static const char *parse_line(const char *line, struct mapping *mapping)
{
    char access[5];
    unsigned major;
    unsigned minor;
    int length = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->end, access, &mapping->offset, &major, &minor,
               &mapping->inode, &length) != 7 ||
        strlen(access) != 4 || mapping->start >= mapping->end)
        return NULL;
    mapping->device = makedev(major, minor);
    mapping->protection = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
                          (access[2] == 'x' ? PROT_EXEC : 0);
    mapping->shared = access[3] == 's';
    return line + length;
}

static bool is_deleted(const char *path)
{
    size_t length = strlen(path);
    return length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED);
}

/* A file's name may really end in " (deleted)" or hold "\012", so those readings are tried too. */
static struct module *open_module(struct program *program, const struct mapping *mapping,
                                  const char *written)
{
    struct module *module = NULL;
    if (is_deleted(mapping->path)) {
        AUTO_FREE char *former = alloc_copy(mapping->path, strlen(mapping->path) - strlen(DELETED));
        module = program_mapped_module(program, former, mapping->inode, true);
    }
    if (!module)
        module = program_mapped_module(program, mapping->path, mapping->inode, false);
    return module ? module : program_mapped_module(program, written, mapping->inode, false);
}

/* Segments can share a page of the file; an executable mapping of it is the executable one's. */
static void attach_module(struct mapping *mapping, struct module *module)
{
    array_each (segment, &module->segments) {
        if (mapping->offset < (segment->offset & PAGE_MASK) ||
            mapping->offset >= segment->offset + segment->bytes.size)
            continue;
        mapping->module = module;
        mapping->bias = mapping->start - (segment->start + mapping->offset - segment->offset);
        if (segment->executable)
            return;
    }
}

void layout_parse(struct layout *layout, struct program *program, const char *text)
{
    layout_free(layout);
    AUTO_FREE char *copy = alloc_copy(text, strlen(text));
    uint64_t end = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping = {0};
        const char *written = parse_line(line, &mapping);
        if (!written || mapping.start < end)
            continue;
        end = mapping.end;
        mapping.path = unescape(written);
        if (program && mapping.protection & PROT_EXEC && *written == '/') {
            struct module *module = open_module(program, &mapping, written);
            if (module)
                attach_module(&mapping, module);
        }
        array_push(&layout->mappings, mapping);
    }
}

int layout_read(struct layout *layout, struct program *program, int pid, struct error *error)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/maps", pid);
    AUTO_FREE char *text = NULL;
    int status = file_read(path, MAPS_LIMIT, &text, NULL, error);
    if (!status)
        layout_parse(layout, program, text);
    return status;
}

void layout_free(struct layout *layout)
{
    array_each (mapping, &layout->mappings)
        free(mapping->path);
    array_free(&layout->mappings);
}

const struct mapping *layout_find(const struct layout *layout, uint64_t address)
{
    size_t rank =
        array_rank(layout->mappings.items, layout->mappings.count, sizeof(struct mapping), address);
    if (!rank || address >= layout->mappings.items[rank - 1].end)
        return NULL;
    return &layout->mappings.items[rank - 1];
}

bool mapping_has_no_file(const struct mapping *mapping)
{
    const char *path = mapping->path;
    return !*path || is_deleted(path) || !strcmp(path, "[heap]") ||
           !strncmp(path, "[anon:", strlen("[anon:"));
}

bool mapping_locate(const struct mapping *mapping, uint64_t address, location *place)
{
    if (!mapping || !mapping->module || !mapping->module->traced ||
        !module_is_code(mapping->module, address - mapping->bias) ||
        runtime_code_holds(mapping->module, address - mapping->bias))
        return false;
    *place = location_make(mapping->module->index, address - mapping->bias);
    return true;
}
