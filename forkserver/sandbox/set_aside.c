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

/* It leads to the spare, for whoever puts the file back without knowing of that directory. */
static char *spare_link(const char *copy)
{
    return alloc_format("%s.spare", copy);
}

static bool make_spare(const char *path, const char *copy, const char *output)
{
    AUTO_FREE char *spare = name_in(output, path, path);
    AUTO_FREE char *link = spare_link(copy);
    unlink(link);
    return symlink(spare, link) == 0 && duplicate(path, spare);
}

static void remove_spare(const char *copy)
{
    AUTO_FREE char *link = spare_link(copy);
    AUTO_FREE char *spare = realpath(link, NULL);
    if (spare && unlink(spare) == 0)
        flush_directory_of(spare);
    unlink(link);
}

/* Where the user's file is, or NULL if it is not aside. */
static char *find_aside(const char *path, const char *output)
{
    char *places[] = {renamed_path(path), copy_path(path),
                      output ? name_in(output, path, path) : NULL};
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!found && places[i] && exists(places[i]))
            found = places[i];
        else
            free(places[i]);
    }
    return found;
}

static bool is_renamed(const char *path, const char *aside)
{
    AUTO_FREE char *renamed = renamed_path(path);
    return strcmp(aside, renamed) == 0;
}

bool set_aside_exists(const char *path, const char *output)
{
    AUTO_FREE char *aside = find_aside(path, output);
    return aside;
}

static int copy_aside(const char *path, const char *output, struct error *error)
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
    if (!duplicate(path, copy))
        return error_system(error, "cannot copy %s to %s", path, directory);
    if (!output || make_spare(path, copy, output))
        return 0;
    int code = error_system(error, "cannot copy %s to %s", path, output);
    remove_spare(copy);
    unlink(copy);
    return code;
}

int set_aside(const char *path, const char *output, struct error *error)
{
    struct stat status;
    if (lstat(path, &status))
        return errno == ENOENT ? 0 : error_system(error, "cannot reach %s, which -f names", path);
    AUTO_FREE char *renamed = renamed_path(path);
    if (!move(path, renamed))
        return copy_aside(path, output, error);
    if (S_ISREG(status.st_mode))
        mknod(path, S_IFREG | (status.st_mode & 0777) | S_IRUSR | S_IWUSR, 0);
    return 0;
}

static int cannot_put_back(const char *path, const char *aside, struct error *error)
{
    return error_system(error, "your file %s is in %s; put it back by hand, as slime-pt cannot",
                        path, aside);
}

static int put_back(const char *path, const char *aside, struct error *error)
{
    if (is_renamed(path, aside))
        return move(aside, path) ? 0 : cannot_put_back(path, aside, error);
    if (!overwrite(aside, path))
        return cannot_put_back(path, aside, error);
    remove_spare(aside);
    if (unlink(aside))
        return cannot_put_back(path, aside, error);
    flush_directory_of(aside);
    return 0;
}

int set_aside_put_back(const char *path, struct error *error)
{
    AUTO_FREE char *aside = find_aside(path, NULL);
    return aside ? put_back(path, aside, error) : 0;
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

int set_aside_recover(const char *path, const char *output, struct error *error)
{
    AUTO_FREE char *aside = find_aside(path, output);
    if (!aside)
        return 0;
    AUTO_FREE char *kept = unused_name(path, aside);
    if (exists(path) && !(is_renamed(path, aside) ? move(path, kept) : duplicate(path, kept)))
        return cannot_put_back(path, aside, error);
    return put_back(path, aside, error);
}
