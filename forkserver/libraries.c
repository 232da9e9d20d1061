#include "forkserver/libraries.h"

#include <elf.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/harness.h"
#include "util/alloc.h"

#define SYSTEM_PATH                                                                                \
    "/usr/local/lib:/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu:/usr/lib64:/lib64:/usr/lib"

char *libraries_search(const char *name)
{
    if (!strstr(name, ".so"))
        return NULL;
    AUTO_FREE char *all = alloc_format(".:%s:" SYSTEM_PATH, getenv("LD_LIBRARY_PATH") ?: "");
    for (char *rest = all, *directory; (directory = strsep(&rest, ":"));) {
        char *path = alloc_format("%s/%s", *directory ? directory : ".", name);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static const char *needed_like(const struct module *library, const char *pattern)
{
    Elf64_Dyn entry;
    for (size_t at = 0; at + sizeof entry <= library->dynamic.size; at += sizeof entry) {
        memcpy(&entry, library->dynamic.data + at, sizeof entry);
        if (entry.d_tag == DT_NULL)
            break;
        uint64_t address = module_dynamic(library, DT_STRTAB) + entry.d_un.d_val;
        const char *name = entry.d_tag == DT_NEEDED ? module_string(library, address) : NULL;
        if (name && fnmatch(pattern, name, 0) == 0)
            return name;
    }
    return NULL;
}

/* Clang leaves the runtime to the program, and keeps it off the loader's path. */
static char *clang_runtime(const char *name)
{
    AUTO_FREE char *pattern = alloc_format(
        "/usr/{lib/llvm-*/lib,lib,lib64}/clang/*/lib/*linux*/libclang_rt.%s{-x86_64,}.so", name);
    glob_t found = {0};
    const char *newest = NULL;
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!newest || strverscmp(found.gl_pathv[i], newest) > 0)
            newest = found.gl_pathv[i];
    char *path = newest ? alloc_format("%s", newest) : NULL;
    globfree(&found);
    return path;
}

char *libraries_sanitizer(const struct module *library)
{
    const char *from_gcc = needed_like(library, "lib[atl]san.so*");
    if (from_gcc)
        return alloc_format("%s", from_gcc);
    if (harness_mentions(library, "__asan_init"))
        return clang_runtime("asan");
    if (harness_mentions(library, "__ubsan_handle_") && !needed_like(library, "libubsan.so*"))
        return clang_runtime("ubsan_standalone");
    return NULL;
}
