#include "forkserver/sandbox/destination.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>

#include "forkserver/sandbox/caller.h"
#include "util/alloc.h"

/* The path by which we reach what `thread` calls `name`. The caller frees it. */
static char *our_path(pid_t thread, int directory, const char *name)
{
    static const struct {
        const char *prefix, *below_process;
    } own[] = {{"/proc/self/", ""}, {"/proc/thread-self/", ""}, {"/dev/fd/", "fd/"}};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        size_t length = strlen(own[i].prefix);
        if (strncmp(name, own[i].prefix, length) == 0)
            return alloc_format("/proc/%d/%s%s", thread, own[i].below_process, name + length);
    }
    if (name[0] == '/')
        return alloc_format("%s", name);
    if (directory == AT_FDCWD)
        return alloc_format("/proc/%d/cwd/%s", thread, name);
    return alloc_format("/proc/%d/fd/%d/%s", thread, directory, name);
}

static bool is_foreign_path(pid_t thread, int directory, const char *name)
{
    AUTO_FREE char *path = our_path(thread, directory, name);
    struct stat status;
    struct statvfs mount;
    return stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) &&
           statvfs(path, &mount) == 0 && mount.f_flag & ST_RDONLY;
}

static bool is_foreign_address(pid_t thread, long place, socklen_t size)
{
    /* The path need not end in a NUL. */
    union {
        struct sockaddr_un address;
        char bytes[sizeof(struct sockaddr_un) + 1];
    } given = {.bytes = ""};
    if (place)
        caller_read(thread, place, &given, MIN(size, sizeof given.address));
    return given.address.sun_family == AF_UNIX &&
           is_foreign_path(thread, AT_FDCWD, given.bytes + offsetof(struct sockaddr_un, sun_path));
}

/* A struct mmsghdr starts with a struct msghdr. */
static bool has_foreign_message(pid_t thread, long messages, unsigned count)
{
    for (size_t i = 0; i < MIN(count, IOV_MAX); i++) {
        struct msghdr message = {0};
        caller_read(thread, messages + (long)(i * sizeof(struct mmsghdr)), &message,
                    sizeof message);
        if (is_foreign_address(thread, (long)message.msg_name, message.msg_namelen))
            return true;
    }
    return false;
}

static bool opens_foreign_path(pid_t thread, const struct call *call)
{
    const struct file_arguments *file = &syscall_row(call->number)->files[0];
    char name[PATH_MAX] = "";
    caller_read(thread, syscall_argument(call, file->path, 0), name, sizeof name - 1);
    return is_foreign_path(thread, (int)syscall_argument(call, file->descriptor, AT_FDCWD), name);
}

bool destination_is_foreign(pid_t thread, const struct call *call)
{
    const long *argument = call->argument;
    switch (call->number) {
    case SYS_connect:
        return is_foreign_address(thread, argument[1], (socklen_t)argument[2]);
    case SYS_sendto:
        return is_foreign_address(thread, argument[4], (socklen_t)argument[5]);
    case SYS_sendmsg:
        return has_foreign_message(thread, argument[1], 1);
    case SYS_sendmmsg:
        return has_foreign_message(thread, argument[1], (unsigned)argument[2]);
    default:
        return opens_foreign_path(thread, call);
    }
}
