#include "forkserver/loaded.h"

#include <string.h>
#include <sys/mman.h>

#include "props/layout.h"
#include "util/alloc.h"

static bool is_listed(const loaded_list *files, uint64_t address)
{
    array_each (file, files)
        if (module_segment(file->module, address - file->bias))
            return true;
    return false;
}

static bool find_bias(struct loaded_file *file, const struct mapping *mapping)
{
    array_each (segment, &file->module->segments) {
        if (segment->executable && segment->offset + segment->bytes.size > mapping->offset) {
            file->bias = mapping->start - mapping->offset + segment->offset - segment->start;
            return true;
        }
    }
    return false;
}

static void add_file(loaded_list *files, const struct mapping *mapping, pid_t tid,
                     const struct pins *pins)
{
    const char *name = pins_real_path(mapping->path);
    const char *deleted = strstr(name, " (deleted)");
    AUTO_FREE char *path = alloc_copy(name, deleted ? (size_t)(deleted - name) : strlen(name));
    const struct pin *pin = pins ? pins_find(pins, path) : NULL;
    struct loaded_file file = {.content =
                                   pin ? alloc_format("%s", pin->content)
                                       : alloc_format("/proc/%d/root%s", tid, mapping->path)};
    if (!module_open_moved(&file.module, path, file.content, &(struct error){0}) &&
        find_bias(&file, mapping)) {
        array_push(files, file);
        return;
    }
    module_close(file.module);
    free(file.content);
}

void loaded_update(loaded_list *files, pid_t tid, const struct pins *pins)
{
    struct layout layout = {0};
    layout_read(&layout, NULL, tid, &(struct error){0});
    array_each (mapping, &layout.mappings)
        if (mapping->protection & PROT_EXEC && mapping->path[0] == '/' &&
            !is_listed(files, mapping->end - 1) && !is_listed(files, mapping->start))
            add_file(files, mapping, tid, pins);
    layout_free(&layout);
}

void loaded_clear(loaded_list *files)
{
    array_each (file, files) {
        module_close(file->module);
        free(file->content);
    }
    array_free(files);
}
