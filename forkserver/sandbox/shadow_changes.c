#include "forkserver/sandbox/shadow_changes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/sandbox/copy.h"
#include "forkserver/sandbox/target.h"
#include "util/alloc.h"
#include "util/file.h"

#define COPY_LIMIT (SANDBOX_DISK_LIMIT / 4)

static int checked(long result)
{
    return result < 0 ? -errno : (int)result;
}

bool shadow_excludes(const struct shadow *shadow, const struct place *place)
{
    const struct plan *plan = shadow->plan;
    if (path_within(place->path, plan->home))
        return false;
    return path_is_kernels(place->path) ||
           (plan->output_directory && path_within(place->path, plan->output_directory)) ||
           (plan->input_file && strcmp(place->path, plan->input_file) == 0);
}

/* Landlock does not bind this process. So every change goes through a directory from here, which
 * the kernel keeps within the store, and follows no link from there. */
static int open_in_store(const struct shadow *shadow, const char *directory)
{
    struct open_how how = {O_PATH | O_DIRECTORY, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    if (!path_within(directory, shadow->plan->home))
        return -EACCES;
    AUTO_FREE char *relative = alloc_format(".%s", directory + strlen(shadow->plan->home));
    return checked(syscall(SYS_openat2, shadow->plan->store, relative, &how, sizeof how));
}

static int make_in_store(const struct shadow *shadow, const char *directory)
{
    int fd = open_in_store(shadow, directory);
    if (fd != -ENOENT)
        return fd;
    AUTO_FREE char *above = path_parent(directory);
    AUTO_CLOSE int parent = make_in_store(shadow, above);
    if (parent < 0)
        return parent;
    return mkdirat(parent, basename(directory), 0700) ? -errno : open_in_store(shadow, directory);
}

/* The directory of the store in which `place` is changed, or -errno. */
static int open_parent(struct shadow *shadow, const struct place *place)
{
    if (shadow_excludes(shadow, place))
        return -EACCES;
    AUTO_FREE char *copy = shadow_copy_path(shadow, place->path);
    AUTO_FREE char *parent = path_parent(copy);
    shadow->is_used |= path_within(copy, shadow->root);
    return make_in_store(shadow, parent);
}

static bool is_owner(const struct stat *status)
{
    return geteuid() == 0 || geteuid() == status->st_uid;
}

/* The same, if the user may make or remove the name. */
static int open_parent_for_name(struct shadow *shadow, const struct place *place)
{
    if (place->in_real_directory) {
        AUTO_FREE char *parent = path_parent(place->path);
        struct stat status;
        if (access(parent, W_OK | X_OK) || stat(parent, &status))
            return -errno;
        if (place->status.st_mode && status.st_mode & S_ISVTX && !is_owner(&status) &&
            !is_owner(&place->status))
            return -EPERM;
    }
    return open_parent(shadow, place);
}

static int open_parent_for_new(struct shadow *shadow, const struct place *place, bool is_directory)
{
    if (place->status.st_mode)
        return -EEXIST;
    return place->must_be_directory && !is_directory ? -ENOENT
                                                     : open_parent_for_name(shadow, place);
}

static int copy_up(int parent, const struct place *place)
{
    AUTO_FREE char *copy = alloc_format("/proc/self/fd/%d/%s", parent, basename(place->path));
    struct allowance allowance = {1, COPY_LIMIT};
    return !place->is_real || copy_entry(place->path, &place->status, copy, &allowance) ? 0
                                                                                        : -EACCES;
}

/* We answer for all of the target's processes, so we must not wait at a FIFO. */
static int open_at_once(int directory, const char *name, int flags, mode_t mode)
{
    int fd = checked(openat(directory, name, flags | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY, mode));
    if (fd >= 0)
        fcntl(fd, F_SETFL, flags);
    return fd;
}

static int create(struct shadow *shadow, const struct place *place, int flags, mode_t mode)
{
    if (place->must_be_directory)
        return -EISDIR;
    AUTO_CLOSE int parent = open_parent_for_name(shadow, place);
    return parent < 0 ? parent : open_at_once(parent, basename(place->path), flags, mode);
}

static int open_to_write(struct shadow *shadow, const struct place *place, int flags)
{
    for (const char *const *device = target_devices; *device; device++)
        if (strcmp(place->actual, *device) == 0)
            return open_at_once(AT_FDCWD, *device, flags, 0);
    if (place->is_real && !S_ISREG(place->status.st_mode))
        return -EACCES;
    if (access(place->actual, (flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK))
        return -errno;
    AUTO_CLOSE int parent = open_parent(shadow, place);
    if (parent < 0)
        return parent;
    const char *name = basename(place->path);
    if (flags & O_TRUNC)
        return open_at_once(parent, name, flags | O_CREAT,
                            copy_mode(place->actual, &place->status));
    int code = copy_up(parent, place);
    return code ? code : open_at_once(parent, name, flags, 0);
}

int shadow_open(struct shadow *shadow, const struct place *place, int flags, mode_t mode)
{
    mode_t found = place->status.st_mode;
    bool writes = flags & (O_ACCMODE | O_TRUNC);
    if (!found)
        return flags & O_CREAT ? create(shadow, place, flags, mode) : -ENOENT;
    if (flags & O_CREAT && flags & O_EXCL)
        return -EEXIST;
    if (flags & O_DIRECTORY && !S_ISDIR(found))
        return -ENOTDIR;
    if (S_ISLNK(found))
        return -ELOOP;
    if (S_ISDIR(found) && (writes || flags & O_CREAT))
        return -EISDIR;
    flags &= ~O_CREAT;
    return writes ? open_to_write(shadow, place, flags)
                  : open_at_once(AT_FDCWD, place->actual, flags, 0);
}

int shadow_truncate(struct shadow *shadow, const struct place *place, off_t size)
{
    AUTO_CLOSE int fd = shadow_open(shadow, place, O_WRONLY | (size ? 0 : O_TRUNC), 0);
    return fd < 0 ? fd : checked(ftruncate(fd, size));
}

int shadow_mkdir(struct shadow *shadow, const struct place *place, mode_t mode)
{
    AUTO_CLOSE int parent = open_parent_for_new(shadow, place, true);
    return parent < 0 ? parent : checked(mkdirat(parent, basename(place->path), mode));
}

int shadow_symlink(struct shadow *shadow, const char *content, const struct place *place)
{
    AUTO_CLOSE int parent = open_parent_for_new(shadow, place, false);
    return parent < 0 ? parent : checked(symlinkat(content, parent, basename(place->path)));
}

int shadow_link(struct shadow *shadow, const struct place *from, const struct place *to)
{
    if (!from->status.st_mode)
        return -ENOENT;
    AUTO_CLOSE int destination = open_parent_for_new(shadow, to, false);
    if (destination < 0)
        return destination;
    if (S_ISDIR(from->status.st_mode) ||
        (!is_owner(&from->status) && access(from->actual, R_OK | W_OK)))
        return -EPERM;
    AUTO_CLOSE int source = open_parent(shadow, from);
    int code = source < 0 ? source : copy_up(source, from);
    if (code)
        return code;
    return checked(linkat(source, basename(from->path), destination, basename(to->path), 0));
}

static bool has_real_entries(const struct shadow *shadow, const char *directory)
{
    DIR *entries = opendir(directory);
    if (!entries)
        return true;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(entries));) {
        AUTO_FREE char *path = alloc_format("%s/%s", directory, entry->d_name);
        found = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                !shadow_is_removed(shadow, path);
    }
    closedir(entries);
    return found;
}

/* What the kernel cannot tell from the store: whether a real file may go, for one of this kind. */
static int check_removal(const struct shadow *shadow, const struct place *place, bool as_directory)
{
    if (!place->is_real)
        return 0;
    if (S_ISDIR(place->status.st_mode) != as_directory)
        return as_directory ? -ENOTDIR : -EISDIR;
    return as_directory && has_real_entries(shadow, place->path) ? -ENOTEMPTY : 0;
}

static int hide_real(struct shadow *shadow, const struct place *place)
{
    return place->has_real ? shadow_mark_removed(shadow, place->path) : 0;
}

int shadow_unlink(struct shadow *shadow, const struct place *place, int flags)
{
    if (!place->status.st_mode)
        return -ENOENT;
    AUTO_CLOSE int parent = open_parent_for_name(shadow, place);
    int code = parent < 0 ? parent : check_removal(shadow, place, flags & AT_REMOVEDIR);
    if (code)
        return code;
    if (unlinkat(parent, basename(place->path), flags) && errno != ENOENT)
        return -errno;
    return hide_real(shadow, place);
}

static int check_rename(const struct place *from, const struct place *to, unsigned flags)
{
    if (flags & ~RENAME_NOREPLACE)
        return -EINVAL;
    if (!from->status.st_mode)
        return -ENOENT;
    if (flags & RENAME_NOREPLACE && to->status.st_mode)
        return -EEXIST;
    if (to->must_be_directory && !S_ISDIR(from->status.st_mode))
        return -ENOTDIR;
    if (strcmp(from->path, to->path) != 0 && path_within(from->path, to->path))
        return -ENOTEMPTY;
    return from->is_real && S_ISDIR(from->status.st_mode) ? -EXDEV : 0;
}

int shadow_rename(struct shadow *shadow, const struct place *from, const struct place *to,
                  unsigned flags)
{
    int code = check_rename(from, to, flags);
    if (code || strcmp(from->path, to->path) == 0)
        return code;
    AUTO_CLOSE int source = open_parent_for_name(shadow, from);
    if (source < 0)
        return source;
    AUTO_CLOSE int destination = open_parent_for_name(shadow, to);
    if (destination < 0)
        return destination;
    if ((code = check_removal(shadow, to, S_ISDIR(from->status.st_mode))) ||
        (code = copy_up(source, from)))
        return code;
    if (renameat(source, basename(from->path), destination, basename(to->path)))
        return -errno;
    code = hide_real(shadow, from);
    return code ? code : hide_real(shadow, to);
}

/* A file that cannot be copied is missing there, so a change to it does nothing. */
static int open_parent_of_copy(struct shadow *shadow, const struct place *place)
{
    int parent = open_parent(shadow, place);
    if (parent >= 0)
        copy_up(parent, place);
    return parent;
}

int shadow_chmod(struct shadow *shadow, const struct place *place, mode_t mode)
{
    if (S_ISREG(place->status.st_mode) && is_owner(&place->status)) {
        AUTO_CLOSE int parent = open_parent_of_copy(shadow, place);
        fchmodat(parent, basename(place->path), mode & ACCESSPERMS, AT_SYMLINK_NOFOLLOW);
    }
    return place->status.st_mode ? 0 : -ENOENT;
}

int shadow_utimens(struct shadow *shadow, const struct place *place, const struct timespec *times)
{
    if (S_ISREG(place->status.st_mode) && is_owner(&place->status)) {
        AUTO_CLOSE int parent = open_parent_of_copy(shadow, place);
        utimensat(parent, basename(place->path), times, AT_SYMLINK_NOFOLLOW);
    }
    return place->status.st_mode ? 0 : -ENOENT;
}
