#include "forkserver/procfs.h"

#include "util/alloc.h"
#include "util/file.h"

char *procfs_read(pid_t pid, const char *name, size_t *size)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/%s", pid, name);
    char *text;
    if (!file_read(path, 16 * MIB, &text, size, &(struct error){0}))
        return text;
    if (size)
        *size = 0;
    return alloc_copy("", 0);
}
