#include "forkserver/sandbox/set_aside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "forkserver/sandbox/plan.h"
#include "util/alloc.h"
#include "util/file.h"

/* So much of a name goes into the names made from it, which must fit NAME_MAX. */
#define NAME_PART 200

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static char *name_in(const char *directory, const char *path, const char *identity)
{
    return alloc_format("%s/.%.*s.slime-pt-original-%016lx", directory, NAME_PART, basename(path),
                        XXH64(identity, strlen(identity), 0));
}

/* It goes with its directory, should the user move that. */
static char *renamed_path(const char *path)
{
    AUTO_FREE char *directory = path_parent(path);
    return name_in(directory, path, basename(path));
}

/* Unlike /tmp and /dev/shm, this outlasts a reboot. */
static char *copies_directory(void)
{
    return alloc_format("/var/tmp/slime-pt-%u", geteuid());
}

static bool is_own_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/* NULL if there is no safe place for a copy. */
static char *copy_path(const char *path)
{
    AUTO_FREE char *directory = copies_directory();
    return is_own_directory(directory) ? name_in(directory, path, path) : NULL;
}

/* Some file systems cannot, and have nothing to flush. */
static void flush_directory_of(const char *path)
{
    AUTO_FREE char *directory = path_parent(path);
    AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY);
    fsync(fd);
}

/* This and the next two functions return whether they succeeded, and else set errno. */
static bool move(const char *from, const char *to)
{
    if (rename(from, to))
        return false;
    flush_directory_of(to);
    return true;
}

static bool overwrite(const char *from, const char *to)
{
    struct stat status;
    AUTO_CLOSE int source = open(from, O_RDONLY);
    if (source < 0 || fstat(source, &status))
        return false;
    AUTO_CLOSE int copy = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (copy < 0)
        return false;
    ssize_t sent;
    while ((sent = sendfile(copy, source, NULL, GIB)) > 0)
        continue;
    futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    return sent == 0 && fsync(copy) == 0;
}

/* `to` appears only when it is whole. */
static bool duplicate(const char *from, const char *to)
{
    AUTO_FREE char *partial = alloc_format("%s.partial", to);
    if (overwrite(from, partial) && move(partial, to))
        return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

bool set_aside_exists(const char *path)
{
    AUTO_FREE char *renamed = renamed_path(path);
    AUTO_FREE char *copy = copy_path(path);
    return exists(renamed) || (copy && exists(copy));
}

static int copy_aside(const char *path, struct error *error)
{
    if (access(path, W_OK))
        return error_system(error, "cannot write %s, which -f names", path);
    AUTO_FREE char *directory = copies_directory();
    if (mkdir(directory, 0700) == 0)
        flush_directory_of(directory);
    AUTO_FREE char *copy = copy_path(path);
    if (!copy)
        return error_set(error, -EPERM,
                         "%s can be neither renamed nor copied to %s: move it away, or give -f "
                         "another path",
                         path, directory);
    return duplicate(path, copy) ? 0 : error_system(error, "cannot copy %s to %s", path, directory);
}

int set_aside(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status))
        return errno == ENOENT ? 0 : error_system(error, "cannot reach %s, which -f names", path);
    AUTO_FREE char *renamed = renamed_path(path);
    if (!move(path, renamed))
        return copy_aside(path, error);
    if (S_ISREG(status.st_mode))
        mknod(path, S_IFREG | (status.st_mode & 0777) | S_IRUSR | S_IWUSR, 0);
    return 0;
}

static int cannot_put_back(const char *path, const char *aside, struct error *error)
{
    return error_system(error, "your file %s is in %s; put it back by hand, as slime-pt cannot",
                        path, aside);
}

int set_aside_put_back(const char *path, struct error *error)
{
    AUTO_FREE char *renamed = renamed_path(path);
    if (exists(renamed))
        return move(renamed, path) ? 0 : cannot_put_back(path, renamed, error);
    AUTO_FREE char *copy = copy_path(path);
    if (!copy || !exists(copy))
        return 0;
    if (!overwrite(copy, path) || unlink(copy))
        return cannot_put_back(path, copy, error);
    flush_directory_of(copy);
    return 0;
}

static char *unused_name(const char *path, const char *aside)
{
    AUTO_FREE char *directory = path_parent(aside);
    for (unsigned number = 1;; number++) {
        char *name = alloc_format("%s/%.*s.found-after-kill.%u", directory, NAME_PART,
                                  basename(path), number);
        if (!exists(name))
            return name;
        free(name);
    }
}

int set_aside_recover(const char *path, struct error *error)
{
    if (!set_aside_exists(path))
        return 0;
    AUTO_FREE char *renamed = renamed_path(path);
    AUTO_FREE char *copy = exists(renamed) ? NULL : copy_path(path);
    const char *aside = copy ? copy : renamed;
    AUTO_FREE char *kept = unused_name(path, aside);
    if (exists(path) && !(copy ? duplicate(path, kept) : move(path, kept)))
        return cannot_put_back(path, aside, error);
    return set_aside_put_back(path, error);
}
