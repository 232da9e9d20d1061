#include "fuzz/store/unpacked_file.h"

#include <libelf.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

char *unpacked_file_path(const struct module *module)
{
    return alloc_format("../.unpacked/%016lx/%s", module->unpacked, module->name);
}

int unpacked_file_save(const char *instance, const struct module *module, struct error *error)
{
    AUTO_FREE char *relative = unpacked_file_path(module);
    AUTO_FREE char *path = alloc_format("%s/%s", instance, relative);
    struct stat saved;
    struct stat made;
    if (stat(path, &saved) == 0 && stat(module->content, &made) == 0 &&
        clock_to_ns(saved.st_mtim) >= clock_to_ns(made.st_mtim))
        return 0;
    AUTO_FREE char *directory = alloc_copy(path, (size_t)(strrchr(path, '/') - path));
    size_t size;
    const uint8_t *content = (const uint8_t *)elf_rawfile(module->elf, &size);
    int code = file_make_directories(directory, error);
    return code ? code : file_write(path, (struct bytes){content, size}, error);
}
