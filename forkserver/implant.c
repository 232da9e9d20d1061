#include "forkserver/implant.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "forkserver/heap/fast/shadow.h"
#include "forkserver/injected_call.h"
#include "forkserver/loaded.h"
#include "forkserver/tracee.h"
#include "props/symbols.h"
#include "util/alloc.h"

#define PAGE_BYTES (4 * KIB)
#define JUMP       0xe9
#define DISTANCE   (2 * MIB) /* below the program */

/* An allocator's functions are the C library's with one of these before their names. */
static const char *const prefixes[] = {"", "__libc_", "je_", "_rjem_", "tc_"};
/* These allocators have an operator new that does not call malloc(). */
static const char *const own_operators[] = {"mallocx", "je_mallocx", "tc_malloc", "mi_malloc"};

struct implant {
    pid_t tid;
    const struct loaded_file *program;
    bool has_malloc[COUNT_OF(prefixes)], has_free[COUNT_OF(prefixes)];
    bool has_operators, is_sanitized;
    struct module *library;
    uint64_t bias; /* of the library */
};

/* What follows prefix number `index` in `name`, or an empty string. */
static const char *stem_of(const char *name, size_t index)
{
    size_t length = strlen(prefixes[index]);
    return strncmp(name, prefixes[index], length) ? "" : name + length;
}

static void survey(void *context, const struct symbol *symbol)
{
    struct implant *implant = context;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *stem = stem_of(symbol->name, i);
        implant->has_malloc[i] |= !strcmp(stem, "malloc") || !strcmp(stem, "mallocx");
        implant->has_free[i] |= !strcmp(stem, "free") || !strcmp(stem, "sdallocx");
    }
    for (size_t i = 0; i < COUNT_OF(own_operators); i++)
        implant->has_operators |= !strcmp(symbol->name, own_operators[i]);
    implant->is_sanitized |= !strcmp(symbol->name, "__sanitizer_get_allocated_size");
}

static bool has_family(const struct implant *implant, size_t index)
{
    return implant->has_malloc[index] && implant->has_free[index] && !implant->is_sanitized;
}

static void redirect(void *context, const struct symbol *symbol)
{
    const struct implant *implant = context;
    if (symbol->is_resolver || strstr(symbol->name, "dlopen") ||
        (!strncmp(symbol->name, "_Z", 2) && !implant->has_operators))
        return;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        uint64_t ours =
            has_family(implant, i) ? symbols_export(implant->library, stem_of(symbol->name, i)) : 0;
        uint64_t theirs = implant->program->bias + symbol->start;
        struct __attribute__((packed)) {
            uint8_t opcode;
            uint32_t distance;
        } jump = {JUMP, (uint32_t)(implant->bias + ours - theirs - sizeof jump)};
        if (ours)
            injected_patch(implant->tid, theirs, &jump, sizeof jump);
    }
}

static bool map(pid_t tid, uint64_t start, uint64_t size, int protection, int flags, long file,
                uint64_t offset)
{
    struct call call = {SYS_mmap, {(long)start, (long)size, protection, flags, file, (long)offset}};
    return injected_call(tid, call) == (long)start;
}

/* Code comes from the file, so that it has a name; data is copied, and followed by zeros. */
static bool map_segment(const struct implant *implant, const struct segment *segment, long file)
{
    uint64_t lead = segment->start % PAGE_BYTES, start = implant->bias + segment->start - lead;
    int protection =
        PROT_READ | (segment->writable ? PROT_WRITE : 0) | (segment->executable ? PROT_EXEC : 0);
    uint64_t size = lead + segment->end - segment->start;
    if (!segment->writable)
        return map(implant->tid, start, size, protection, MAP_PRIVATE | MAP_FIXED_NOREPLACE, file,
                   segment->offset - lead);
    return map(implant->tid, start, size, protection,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) &&
           tracee_write(implant->tid, start + lead, segment->bytes.data, segment->bytes.size);
}

static bool map_library(struct implant *implant, const char *path)
{
    const struct loaded_file *program = implant->program;
    uint64_t lowest = program->bias + program->module->segments.items[0].start;
    implant->bias = (lowest - MIN(DISTANCE, lowest / 2)) / PAGE_BYTES * PAGE_BYTES;
    uint64_t name = tracee_scratch(implant->tid) - strlen(path);
    tracee_write(implant->tid, name, path, strlen(path) + 1);
    long file = injected_call(implant->tid, (struct call){SYS_open, {(long)name, O_RDONLY}});
    bool mapped = file >= 0;
    array_each (segment, &implant->library->segments)
        mapped = mapped && map_segment(implant, segment, file);
    injected_call(implant->tid, (struct call){SYS_close, {file}});
    return mapped;
}

static void implant_into(pid_t tid, const struct loaded_file *program, const char *path,
                         enum allocator allocator)
{
    struct implant implant = {tid, program};
    symbols_each(program->module, survey, &implant);
    bool has_allocator = false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        has_allocator |= has_family(&implant, i);
    /* The stack's checks need the shadow in any program. */
    bool needs_shadow = allocator == ALLOCATOR_SHADOW && program->module->is_static;
    if (has_allocator || needs_shadow)
        injected_leave_exec(tid);
    if (needs_shadow)
        map(tid, SHADOW_ADDRESS, SHADOW_SIZE, PROT_READ | PROT_WRITE, SHADOW_MAP_FLAGS, -1, 0);
    AUTO_FREE char *seen_here = alloc_format("/proc/%d/root%s", tid, path);
    if (!has_allocator || module_open(&implant.library, seen_here, &(struct error){0}))
        return;
    if (map_library(&implant, path))
        symbols_each(program->module, redirect, &implant);
    module_close(implant.library);
}

void implant_allocator(pid_t tid, const char *path, enum allocator allocator,
                       const struct pins *pins)
{
    loaded_list files = {0};
    loaded_update(&files, tid, pins);
    array_each (file, &files)
        if (module_is_program(file->module))
            implant_into(tid, file, path, allocator);
    loaded_clear(&files);
}
