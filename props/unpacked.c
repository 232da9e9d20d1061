#include "props/unpacked.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>
#include <xxhash.h>

#include "props/bare_code.h"
#include "props/memory_image.h"
#include "props/module.h"
#include "props/pins.h"
#include "util/alloc.h"
#include "util/file.h"

#define SEEN_LIMIT 65536

/* slime-pt's own code in the target has names that start so. */
#define OURS "/memfd:slime-"

struct process {
    pid_t pid;
    int memory;
};

static bool is_ours(const char *path)
{
    return strncmp(path, OURS, strlen(OURS)) == 0;
}

static bool is_unowned_code(const struct mapping *mapping)
{
    return mapping->protection & PROT_EXEC && !mapping->module && mapping_has_no_file(mapping) &&
           !is_ours(mapping->path);
}

static bool may_be_program(const struct mapping *mapping)
{
    return *mapping->path == '/' && !mapping_has_no_file(mapping) && !mapping->shared &&
           !strstr(basename(mapping->path), ".so");
}

/* A mapping of the program's file, or NULL. Where none is executable, the unpacker has left the
 * file's first page mapped, above everything that came later. A locale has such pages too. */
static const struct mapping *find_program_file(const struct layout *layout)
{
    const struct mapping *found = NULL;
    array_each (mapping, &layout->mappings) {
        if (may_be_program(mapping) && mapping->protection & PROT_EXEC)
            return mapping;
        if (may_be_program(mapping) && !mapping->offset &&
            mapping->end - mapping->start == PAGE_SIZE && !strstr(mapping->path, "/LC_"))
            found = mapping;
    }
    return found;
}

/* The kernel's word holds unless the agent has loaded the program. A file that is gone is likely to
 * have had a random name. */
static const char *find_program_path(const struct layout *layout, pid_t pid)
{
    AUTO_FREE char *link = alloc_format("/proc/%d/exe", pid);
    char path[PATH_MAX] = "";
    const struct mapping *file = find_program_file(layout);
    if (readlink(link, path, sizeof path - 1) > 0 && !is_ours(path))
        array_each (mapping, &layout->mappings)
            if (strcmp(mapping->path, path) == 0)
                file = mapping;
    return file && !mapping_has_no_file(file) ? pins_real_path(file->path) : "program";
}

static struct module *open_image(struct program *program, const struct memory_image *image,
                                 const char *packed, uint64_t hash)
{
    AUTO_FREE char *path = alloc_format("%s.%s", packed, image->first ? "unpacked" : "code");
    uint64_t key = XXH3_64bits_withSeed(basename(path), strlen(basename(path)), hash);
    struct module *module = program_find_unpacked(program, key);
    if (module)
        return module;
    size_t size;
    AUTO_FREE uint8_t *file = memory_image_build(image, &size);
    return program_add_unpacked(program, key, path, (struct bytes){file, size});
}

static void attach(struct mapping *code, const struct layout *layout, struct program *program,
                   struct process process, bool needs_headers)
{
    struct memory_image image;
    uint64_t hash;
    if (memory_image_find(&image, layout, code, process.memory))
        hash = memory_image_hash(&image);
    else if (!needs_headers && bare_code_is_unpacked(layout, code, process.memory, &hash))
        memory_image_make_up(&image, layout, code, process.memory);
    else
        return;
    /* A packed library is unpacked over all but the start of its own file. */
    bool in_file = image.first && !mapping_has_no_file(image.first);
    const char *packed =
        in_file ? pins_real_path(image.first->path) : find_program_path(layout, process.pid);
    code->module = open_image(program, &image, packed, hash);
    code->bias = code->module ? image.bias : 0;
    memory_image_free(&image);
}

static struct process open_process(pid_t pid)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", pid);
    return (struct process){pid, open(path, O_RDONLY | O_CLOEXEC)};
}

void unpacked_attach(struct layout *layout, struct program *program, pid_t pid, uint64_t agent)
{
    struct process process = open_process(pid);
    array_each (mapping, &layout->mappings)
        if (is_unowned_code(mapping) && mapping->start != agent)
            attach(mapping, layout, program, process, false);
    file_cleanup(&process.memory);
}

static uint64_t hash_extent(const struct mapping *mapping, uint64_t seed)
{
    const uint64_t facts[] = {mapping->start, mapping->end, (uint64_t)mapping->protection};
    return XXH3_64bits_withSeed(facts, sizeof facts, seed);
}

static uint64_t hash_program_file(const struct layout *layout)
{
    const struct mapping *file = find_program_file(layout);
    return file ? hash_extent(file, file->inode) : 0;
}

static uint64_t hash_code(const struct layout *layout)
{
    uint64_t hash = hash_program_file(layout);
    array_each (mapping, &layout->mappings)
        if (mapping->protection & PROT_EXEC)
            hash = hash_extent(mapping, hash);
    return hash;
}

/* The descendant of `parent` whose code lies as `hash` says, or 0. A process cannot give its id, as
 * it may see other ids than we do. */
static pid_t find_descendant(pid_t parent, uint64_t hash)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/task/%d/children", parent, parent);
    AUTO_FREE char *children = NULL;
    struct error ignored;
    if (file_read(path, MIB, &children, NULL, &ignored))
        return 0;
    pid_t found = 0;
    struct layout layout = {0};
    char *rest = children;
    for (pid_t child; !found && (child = (pid_t)strtol(rest, &rest, 10));) {
        bool same = !layout_read(&layout, NULL, child, &ignored) && hash_code(&layout) == hash;
        found = same ? child : find_descendant(child, hash);
    }
    layout_free(&layout);
    return found;
}

/* What was no module in the snapshot and is still the same mapping may be the agent. */
static bool inherit(struct mapping *code, const struct layout *snapshot, bool same_program)
{
    const struct mapping *old = layout_find(snapshot, code->start);
    if (!old || !(old->protection & PROT_EXEC) || !mapping_has_no_file(old))
        return false;
    if (!same_program)
        return !old->module && old->start == code->start && old->end == code->end;
    code->module = old->module;
    code->bias = old->bias;
    return true;
}

/* The mappings that follow change until an unpacker is done. */
static uint64_t hash_surroundings(const struct mapping *code, const struct layout *layout,
                                  uint64_t hash)
{
    const struct mapping *mapping = code;
    for (; mapping && mapping_has_no_file(mapping); mapping = layout_find(layout, mapping->end)) {
        /* Where variables end depends on what has been allocated next to them. */
        if (mapping != code && mapping->protection & PROT_WRITE)
            return hash + 1;
        hash = hash_extent(mapping, hash);
    }
    return hash;
}

void unpacked_follow(struct unpacked *unpacked, struct layout *layout)
{
    if (unpacked->places.count >= SEEN_LIMIT)
        unpacked_free(unpacked);
    uint64_t program_file = hash_program_file(layout);
    bool same_program = program_file == hash_program_file(unpacked->snapshot);
    struct process process = {.memory = -1};
    array_each (code, &layout->mappings) {
        if (!is_unowned_code(code) || inherit(code, unpacked->snapshot, same_program))
            continue;
        uint64_t key = hash_surroundings(code, layout, program_file);
        uint64_t number = table_get(&unpacked->seen, key);
        if (number) {
            code->module = unpacked->places.items[number - 1].module;
            code->bias = unpacked->places.items[number - 1].bias;
            continue;
        }
        if (!process.pid)
            process = open_process(find_descendant(unpacked->pid, hash_code(layout)));
        attach(code, layout, unpacked->program, process, same_program);
        array_push(&unpacked->places, (struct unpacked_place){code->module, code->bias});
        *table_slot(&unpacked->seen, key) = unpacked->places.count;
    }
    file_cleanup(&process.memory);
}

void unpacked_free(struct unpacked *unpacked)
{
    table_free(&unpacked->seen);
    array_free(&unpacked->places);
}
