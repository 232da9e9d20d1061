#include "forkserver/agent/detour.h"

#include "forkserver/agent/base/agent.h"
#include "forkserver/agent/base/sys.h"

/* Make the target's string at `address` an absolute path. */
static bool read_path(char path[PATH_LIMIT], long address)
{
    if (!sys_copy_string(path, address, PATH_LIMIT))
        return false;
    if (path[0] == '/')
        return true;
    long size = sys(SYS_getcwd, path, PATH_LIMIT - 1);
    if (size <= 0)
        return false;
    path[size - 1] = '/';
    return sys_copy_string(path + size, address, PATH_LIMIT - (size_t)size);
}

void detour_apply(struct call *call)
{
    if (!ORDERS->detours[0])
        return;
    struct file_arguments file = syscall_file_consulted(call);
    char path[PATH_LIMIT];
    if (!file.path || (int)syscall_argument(call, file.descriptor, AT_FDCWD) != AT_FDCWD ||
        !read_path(path, call->argument[file.path - 1]))
        return;
    for (const char *name = ORDERS->detours, *place; *name; name = place + strlen(place) + 1) {
        place = name + strlen(name) + 1;
        const char *rest = sys_after(path, name);
        if (rest && !*rest)
            call->argument[file.path - 1] = (long)place;
    }
}
