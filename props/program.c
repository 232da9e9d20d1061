#include "props/program.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "props/counts.h"
#include "props/module.h"
#include "props/pins.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/table.h"

#define MODULE_LIMIT ((size_t)UINT16_MAX)
/* Each takes a descriptor. */
#define UNPACKED_LIMIT 64

struct request {
    char *name;
    bool matched;
};

struct memory_file {
    int fd;
    char *path;
};

/* The tables hold an index plus one. */
struct program {
    struct pins *pins; /* or NULL */
    ARRAY(struct request) requests;
    bool spares_wrappers;
    struct wrapper_set parsers, couriers;
    ARRAY(struct module *) modules;
    ARRAY(struct memory_file) unpacked;
    struct table files;  /* by a hash of device, inode and time of change, or an unpacked key */
    struct table mapped; /* by a hash of path and inode; 0 for what is no module */
    ARRAY(struct edge) edges;
    struct table edge_ids; /* by a hash of the edge; after a collision, by the next key */
};

/* The language runtimes' file names, up to ".so". */
static const char *const runtimes[] = {
    /* glibc and musl */
    "ld", "ld-linux*", "ld-musl*", "libc", "libc.musl*", "libm", "libmvec", "libdl", "libpthread",
    "librt", "libresolv", "libutil", "libanl", "libnsl", "libnss_*", "libBrokenLocale",
    "libthread_db", "libc_malloc_debug", "linux-vdso",
    /* GCC and LLVM */
    "libstdc++", "libc++", "libc++abi", "libgcc_s", "libunwind", "libunwind-x86_64", "libgomp",
    "libomp", "libiomp5", "libatomic", "libitm", "libssp", "libquadmath", "libgfortran", "libgo",
    "libobjc", "lib[altm]san", "libubsan", "libhwasan", "libclang_rt.*",
    /* Rust */
    "libstd-[0-9a-f]*"};

static bool is_runtime(const struct module *module)
{
    const char *name = module->soname ? module->soname : module->name;
    const char *suffix = strstr(name, ".so");
    if (!suffix)
        return false;
    AUTO_FREE char *stem = alloc_copy(name, (size_t)(suffix - name));
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (!fnmatch(runtimes[i], stem, 0))
            return true;
    return !fnmatch("*/gconv/*.so", module->path, 0);
}

static bool starts_name(const char *request, const char *name)
{
    size_t length = strlen(request);
    return name && !strncmp(request, name, length) && (!name[length] || name[length] == '.');
}

static bool is_named(const struct module *module, const char *request)
{
    if (!strchr(request, '/'))
        return starts_name(request, module->name) || starts_name(request, module->soname);
    AUTO_FREE char *path = realpath(request, NULL);
    if (path && module->unpacked) /* its path is the packed file's, with a suffix */
        return starts_name(path, module->path);
    return path && !strcmp(path, module->path);
}

static bool is_spared(const struct program *program, const struct module *module)
{
    if (wrapper_set_has_part(&program->couriers, module->path))
        return true;
    return program->spares_wrappers && wrapper_is_spared(module->path) &&
           !wrapper_set_has(&program->parsers, module->path);
}

static bool should_trace(struct program *program, const struct module *module)
{
    bool named = false;
    array_each (request, &program->requests)
        if (is_named(module, request->name))
            named = request->matched = true;
    return program->requests.count ? named : !is_runtime(module) && !is_spared(program, module);
}

struct program *program_create(const char *const *traced)
{
    struct program *program = alloc_zeroed(1, sizeof *program);
    for (; traced && *traced; traced++)
        array_push(&program->requests, (struct request){alloc_copy(*traced, strlen(*traced))});
    return program;
}

void program_destroy(struct program *program)
{
    if (!program)
        return;
    array_each (request, &program->requests)
        free(request->name);
    array_each (module, &program->modules)
        module_close(*module);
    array_each (file, &program->unpacked) {
        close(file->fd);
        free(file->path);
    }
    array_free(&program->unpacked);
    array_free(&program->requests);
    array_free(&program->modules);
    array_free(&program->edges);
    table_free(&program->files);
    table_free(&program->mapped);
    table_free(&program->edge_ids);
    free(program);
}

void program_spare_wrappers(struct program *program, const struct wrapper_set *parsers,
                            const struct wrapper_set *couriers)
{
    program->couriers = *couriers;
    program->spares_wrappers = true;
    program->parsers = *parsers;
    array_each (module, &program->modules)
        (*module)->traced = should_trace(program, *module);
}

void program_use_pins(struct program *program, struct pins *pins)
{
    program->pins = pins;
}

static void add_module(struct program *program, struct module *module)
{
    module->index = (uint32_t)program->modules.count;
    module->traced = should_trace(program, module);
    array_push(&program->modules, module);
}

int program_open_module(struct program *program, const char *path, struct module **module,
                        struct error *error)
{
    const struct pin *pin = program->pins ? pins_keep(program->pins, pins_real_path(path)) : NULL;
    AUTO_FREE char *real = pin ? alloc_format("%s", pin->path) : realpath(path, NULL);
    const char *content = pin ? pin->content : real;
    struct stat file;
    if (!real || stat(content, &file))
        return error_system(error, "cannot read %s", path);
    uint64_t identity[] = {file.st_dev, file.st_ino, (uint64_t)file.st_mtim.tv_sec,
                           (uint64_t)file.st_mtim.tv_nsec};
    uint64_t *known = table_slot(&program->files, XXH3_64bits(identity, sizeof identity));
    if (*known) {
        *module = program->modules.items[*known - 1];
        return 0;
    }
    if (program->modules.count == MODULE_LIMIT)
        return error_set(error, -EMFILE, "cannot open %s: the program already has %zu modules",
                         path, MODULE_LIMIT);
    int status = module_open_moved(module, real, content, error);
    if (status)
        return status;
    add_module(program, *module);
    *known = program->modules.count;
    return 0;
}

struct module *program_mapped_module(struct program *program, const char *path, uint64_t inode,
                                     bool deleted)
{
    uint64_t key = XXH3_64bits_withSeed(path, strlen(path), inode);
    const uint64_t *known = table_find(&program->mapped, key);
    if (known)
        return *known ? program->modules.items[*known - 1] : NULL;
    struct module *module = NULL;
    struct error ignored;
    if (!deleted || (program->pins && pins_find(program->pins, path))) {
        program_open_module(program, path, &module, &ignored);
        *table_slot(&program->mapped, key) = module ? module->index + 1 : 0;
    }
    return module;
}

struct module *program_find_unpacked(const struct program *program, uint64_t key)
{
    uint64_t known = table_get(&program->files, key);
    return known ? program->modules.items[known - 1] : NULL;
}

struct module *program_add_unpacked(struct program *program, uint64_t key, const char *path,
                                    struct bytes content)
{
    if (program->unpacked.count == UNPACKED_LIMIT || program->modules.count == MODULE_LIMIT)
        return NULL;
    int fd = memfd_create("slime-unpacked", MFD_CLOEXEC);
    struct memory_file file = {fd, alloc_format("/proc/%d/fd/%d", getpid(), fd)};
    struct module *module;
    if (file_write_all(fd, content) ||
        module_open_moved(&module, path, file.path, &(struct error){0})) {
        file_cleanup(&file.fd);
        free(file.path);
        return NULL;
    }
    array_push(&program->unpacked, file);
    module->unpacked = key;
    add_module(program, module);
    *table_slot(&program->files, key) = program->modules.count;
    return module;
}

struct module *program_module(const struct program *program, uint32_t index)
{
    return index < program->modules.count ? program->modules.items[index] : NULL;
}

uint32_t program_module_count(const struct program *program)
{
    return (uint32_t)program->modules.count;
}

const char *program_unmatched_name(const struct program *program)
{
    array_each (request, &program->requests)
        if (!request->matched)
            return request->name;
    return NULL;
}

/* The id of `edge` or EDGE_NONE; in that case `*key` is where it belongs. */
static uint32_t find_edge(const struct program *program, struct edge edge, uint64_t *key)
{
    uint64_t known;
    for (*key = XXH3_64bits(&edge, sizeof edge); (known = table_get(&program->edge_ids, *key));
         ++*key) {
        struct edge found = program->edges.items[known - 1];
        if (found.branch == edge.branch && found.destination == edge.destination)
            return (uint32_t)known - 1;
    }
    return EDGE_NONE;
}

uint32_t program_find_edge(const struct program *program, struct edge edge)
{
    uint64_t key;
    return find_edge(program, edge, &key);
}

uint32_t program_edge_id(struct program *program, struct edge edge)
{
    uint64_t key;
    uint32_t id = find_edge(program, edge, &key);
    if (id != EDGE_NONE || program->edges.count == EDGE_LIMIT)
        return id;
    array_push(&program->edges, edge);
    *table_slot(&program->edge_ids, key) = program->edges.count;
    return (uint32_t)program->edges.count - 1;
}

struct edge program_edge(const struct program *program, uint32_t id)
{
    return program->edges.items[id];
}

uint32_t program_edge_count(const struct program *program)
{
    return (uint32_t)program->edges.count;
}
