#include "forkserver/sandbox/copy.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "util/file.h"

static bool copy_link(const char *from, const char *to)
{
    char content[PATH_MAX] = "";
    return readlink(from, content, sizeof content - 1) > 0 && symlink(content, to) == 0;
}

mode_t copy_mode(const char *from, const struct stat *status)
{
    bool needs_bit = geteuid() != 0 && access(from, W_OK) == 0;
    return (status->st_mode & ACCESSPERMS) | (needs_bit ? S_IWUSR : 0);
}

static bool copy_file(const char *from, const struct stat *status, const char *to)
{
    char magic[SELFMAG] = "";
    AUTO_CLOSE int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (source < 0 || pread(source, magic, SELFMAG, 0) < 0 || memcmp(magic, ELFMAG, SELFMAG) == 0)
        return false;
    AUTO_CLOSE int copy = open(to, O_WRONLY | O_CREAT | O_EXCL, copy_mode(from, status));
    if (copy < 0)
        return false;
    if (sendfile(copy, source, NULL, (size_t)status->st_size) != status->st_size) {
        unlink(to);
        return false;
    }
    futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim});
    return true;
}

bool copy_entry(const char *from, const struct stat *status, const char *to,
                struct allowance *allowance)
{
    if (S_ISLNK(status->st_mode))
        return copy_link(from, to);
    if (!S_ISREG(status->st_mode) || allowance->files <= 0 || status->st_size > allowance->bytes ||
        !copy_file(from, status, to))
        return false;
    allowance->files--;
    allowance->bytes -= status->st_size;
    return true;
}
