#include "fuzz/crash/build_stamp.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "fuzz/crash/relocation.h"
#include "fuzz/crash/report_fields.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/file.h"

#define CHUNK (256 * KIB)
/* Of a file that an argument names; a database may be huge. */
#define ARGUMENT_BYTES (16 * MIB)

void build_stamp_open(struct build_stamp *stamp, const struct target *target)
{
    const struct pins *pins = target_pins(target);
    *stamp = (struct build_stamp){pins, pins ? pins->files.count : 0};
}

void build_stamp_close(struct build_stamp *stamp)
{
    table_free(&stamp->hashes);
}

/* 0 for what is no regular file. */
static uint64_t hash_file(const char *path, size_t limit)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return 0;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_FREE uint8_t *chunk = alloc_resize(NULL, CHUNK, 1);
    uint64_t hash = (uint64_t)status.st_size + 1;
    ssize_t got;
    for (size_t done = 0; done < limit && (got = read(file, chunk, CHUNK)) > 0; done += (size_t)got)
        hash = XXH3_64bits_withSeed(chunk, (size_t)got, hash);
    return hash;
}

/* Of the content that this session runs, whatever is at `path` by now. */
static uint64_t hash_of(struct build_stamp *stamp, const char *path, size_t limit)
{
    uint64_t key = XXH3_64bits_withSeed(path, strlen(path), limit);
    if (!table_find(&stamp->hashes, key)) {
        AUTO_FREE char *real = realpath(path, NULL);
        const struct pin *pin = stamp->pins ? pins_find(stamp->pins, real ?: path) : NULL;
        *table_slot(&stamp->hashes, key) = hash_file(pin ? pin->content : path, limit);
    }
    return table_get(&stamp->hashes, key);
}

static bool is_on_stack(const struct crash *crash, const struct module *module)
{
    array_each (frame, &crash->stack.frames)
        if (frame->module == module)
            return module->traced;
    return false;
}

void build_stamp_note_modules(const struct build_stamp *stamp, const struct crash *crash,
                              const struct program *program, json_t *report)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    json_t *paths = json_array();
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        const struct pin *pin = stamp->pins ? pins_find(stamp->pins, module->path) : NULL;
        if (pin && (pin->copied || is_on_stack(crash, module)))
            json_array_append_new(paths, json_string(relocation_shorten(module->path, here ?: "")));
    }
    json_object_set_new(report, "modules", paths);
}

/* NULL after the last. The oldest reports have only those of their stack. */
static const char *module_path(const json_t *report, size_t index)
{
    const json_t *modules = json_object_get(report, "modules");
    if (modules)
        return json_string_value(json_array_get(modules, index));
    const json_t *frame = json_array_get(json_object_get(report, "stack"), index);
    return frame ? crash_report_string(frame, "module") : NULL;
}

uint64_t build_stamp_of(struct build_stamp *stamp, const json_t *report, const char *const *argv)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < stamp->starting_files; i++)
        sum += hash_of(stamp, stamp->pins->files.items[i]->path, SIZE_MAX);
    for (size_t i = 0; module_path(report, i); i++)
        sum += hash_of(stamp, module_path(report, i), SIZE_MAX);
    for (const char *const *word = argv + 1; *word; word++) {
        const char *equals = strchr(*word, '=');
        sum += hash_of(stamp, equals ? equals + 1 : *word, ARGUMENT_BYTES);
    }
    return sum ?: 1;
}

static bool starts_with_namesake(const struct build_stamp *stamp, const char *path)
{
    for (size_t i = 0; i < stamp->starting_files; i++)
        if (relocation_is_namesake(basename(stamp->pins->files.items[i]->path), basename(path)))
            return true;
    return false;
}

const char *build_stamp_missing_module(const struct build_stamp *stamp, const json_t *report)
{
    const char *path;
    for (size_t i = 0; (path = module_path(report, i)); i++)
        if (*path && access(path, F_OK) && !starts_with_namesake(stamp, path) &&
            strstr(crash_report_string(report, "place"), basename(path)))
            return path;
    return NULL;
}
