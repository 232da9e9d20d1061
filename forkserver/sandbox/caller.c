#include "forkserver/sandbox/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/file.h"

static ssize_t read_some(pid_t thread, long address, void *out, size_t size)
{
    struct iovec ours = {out, size}, theirs = {(void *)address, size};
    return process_vm_readv(thread, &ours, 1, &theirs, 1, 0);
}

int caller_read(pid_t thread, long address, void *out, size_t size)
{
    return read_some(thread, address, out, size) == (ssize_t)size ? 0 : -EFAULT;
}

int caller_read_path(pid_t thread, long address, char path[PATH_MAX])
{
    ssize_t got = read_some(thread, address, path, PATH_MAX);
    return got > 0 && memchr(path, '\0', (size_t)got) ? 0 : -EFAULT;
}

int caller_write(pid_t thread, long address, const void *data, size_t size)
{
    struct iovec ours = {(void *)data, size}, theirs = {(void *)address, size};
    return process_vm_writev(thread, &ours, 1, &theirs, 1, 0) == (ssize_t)size ? 0 : -EFAULT;
}

int caller_directory(pid_t thread, int directory, char path[PATH_MAX])
{
    AUTO_FREE char *link = directory == AT_FDCWD
                               ? alloc_format("/proc/%d/cwd", thread)
                               : alloc_format("/proc/%d/fd/%d", thread, directory);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length < 0)
        return -EBADF;
    path[length] = '\0';
    return path[0] == '/' ? 0 : -ENOTDIR;
}

static long status_field(pid_t thread, const char *key, int base)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/status", thread);
    AUTO_FREE char *text = NULL;
    if (file_read(path, MIB, &text, NULL, &(struct error){0}))
        return 0;
    const char *line = strstr(text, key);
    return line ? strtol(line + strlen(key), NULL, base) : 0;
}

pid_t caller_process(pid_t thread)
{
    return (pid_t)status_field(thread, "\nTgid:", 10);
}

pid_t caller_parent(pid_t thread)
{
    return (pid_t)status_field(thread, "\nPPid:", 10);
}

mode_t caller_umask(pid_t thread)
{
    return (mode_t)status_field(thread, "\nUmask:", 8);
}
