#include "forkserver/sandbox/shadow_looks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "forkserver/common/syscall_numbers.h"
#include "forkserver/sandbox/caller.h"

static long give_link(pid_t thread, const char *path, long address, int room)
{
    char content[PATH_MAX];
    ssize_t length = readlink(path, content, (size_t)MIN(MAX(room, 0), PATH_MAX));
    if (length < 0)
        return -errno;
    return caller_write(thread, address, content, (size_t)length) ? -EFAULT : length;
}

long shadow_look(pid_t thread, long call, const long *rest, const struct place *place)
{
    struct statx details;
    struct statfs space;
    switch (call) {
    case SYS_stat:
    case SYS_lstat:
    case SYS_newfstatat:
        return caller_write(thread, rest[0], &place->status, sizeof place->status);
    case SYS_statx:
        if (statx(AT_FDCWD, place->actual, AT_SYMLINK_NOFOLLOW, (unsigned)rest[1], &details))
            return -errno;
        return caller_write(thread, rest[2], &details, sizeof details);
    case SYS_statfs:
        if (statfs(place->actual, &space))
            return -errno;
        return caller_write(thread, rest[0], &space, sizeof space);
    case SYS_access:
    case SYS_faccessat:
    case SYS_faccessat2:
        return S_ISLNK(place->status.st_mode) || !access(place->actual, (int)rest[0]) ? 0 : -errno;
    case SYS_readlink:
    case SYS_readlinkat:
        return give_link(thread, place->actual, rest[0], (int)rest[1]);
    default:
        return -EOPNOTSUPP;
    }
}
