#include "forkserver/sandbox/overlay.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/file.h"

/* Past this many directories in the store, those inside a patchwork stay read-only. */
#define PATCHWORK_LIMIT 96
/* How many entries of a directory are examined for a foreign owner. */
#define ADOPTION_LIMIT 256

char *overlay_path_of(int fd)
{
    return alloc_format("/proc/self/fd/%d", fd);
}

static char *new_directory(struct overlays *overlays, mode_t mode)
{
    char *path = alloc_format("/proc/self/fd/%d/%d", overlays->store, overlays->count++);
    mkdir(path, (mode & 07777) | S_IRWXU);
    return path;
}

/* An ordinary user's namespace has one uid and one gid, and the kernel will not copy up, rename
 * or delete a file that has any other. Such files get a copy of ours beforehand. */
static void adopt_foreign_files(struct overlays *overlays, const char *lower, const char *upper)
{
    DIR *entries = geteuid() ? opendir(lower) : NULL;
    if (!entries)
        return;
    uid_t user = geteuid();
    gid_t group = getegid();
    const struct dirent *entry;
    for (int i = 0; i < ADOPTION_LIMIT && (entry = readdir(entries)); i++) {
        struct stat status;
        if (entry->d_type == DT_DIR ||
            fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        /* Every unmapped id shows as 65534, which may also be our own. */
        if (status.st_uid == user && status.st_gid == group && user != 65534)
            continue;
        AUTO_FREE char *from = alloc_format("%s/%s", lower, entry->d_name);
        AUTO_FREE char *to = alloc_format("%s/%s", upper, entry->d_name);
        copy_entry(from, &status, to, &overlays->allowance);
    }
    closedir(entries);
}

static bool mount_overlay(struct overlays *overlays, const char *lower, mode_t mode,
                          const char *path)
{
    AUTO_FREE char *upper = new_directory(overlays, mode);
    AUTO_FREE char *work = new_directory(overlays, 0);
    /* In a sticky directory such as /tmp, the files of others are not ours to change. */
    if (!(mode & S_ISVTX))
        adopt_foreign_files(overlays, lower, upper);
    AUTO_FREE char *options =
        alloc_format("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,xino=off", lower, upper, work);
    return mount("overlay", path, "overlay", MS_NOSUID | MS_NODEV, options) == 0;
}

static int add_patch(struct overlays *overlays, const char *from, const char *to, bool writable,
                     struct error *error)
{
    struct stat status;
    if (lstat(from, &status) || copy_entry(from, &status, to, &overlays->allowance))
        return 0;
    /* As in an overlay, these are the target's own and lead nowhere. */
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        return mknod(to, status.st_mode, 0) ? error_system(error, "cannot copy a special file") : 0;
    if (S_ISDIR(status.st_mode) ? mkdir(to, 0700) : mknod(to, S_IFREG | 0600, 0))
        return error_system(error, "cannot make a mount point");
    if (S_ISDIR(status.st_mode) && writable && overlays->count < PATCHWORK_LIMIT &&
        access(from, R_OK | X_OK) == 0) {
        AUTO_CLOSE int lower = open(from, O_PATH | O_DIRECTORY);
        return overlay_mount(overlays, lower, to, error);
    }
    overlays->has_real_directories |= S_ISDIR(status.st_mode) && access(from, X_OK) == 0;
    mount(from, to, NULL, MS_BIND | MS_REC, NULL); /* it may have gone meanwhile */
    return 0;
}

/* The kernel refuses to overlay a directory that has mounts below it, and some file systems. Such
 * a directory is put together from its entries. */
static int mount_patchwork(struct overlays *overlays, const char *lower, mode_t mode,
                           const char *path, struct error *error)
{
    bool is_root = strcmp(path, "/") == 0;
    AUTO_FREE char *directory = new_directory(overlays, mode);
    AUTO_CLOSE int top = open_tree(AT_FDCWD, directory, OPEN_TREE_CLONE);
    if (top < 0 || move_mount(top, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH))
        return error_system(error, "cannot mount over %s", path);
    DIR *entries = opendir(lower);
    int code = 0;
    for (const struct dirent *entry; entries && !code && (entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        AUTO_FREE char *from = alloc_format("%s/%s", lower, entry->d_name);
        AUTO_FREE char *to = alloc_format("/proc/self/fd/%d/%s", top, entry->d_name);
        code = add_patch(overlays, from, to, !is_root, error);
    }
    if (entries)
        closedir(entries);
    if (!code && is_root && (fchdir(top) || chroot(".")))
        return error_system(error, "cannot enter the new root directory");
    return code;
}

int overlay_mount(struct overlays *overlays, int lower, const char *path, struct error *error)
{
    struct stat status;
    if (fstat(lower, &status))
        return error_system(error, "cannot open %s", path);
    AUTO_FREE char *lower_path = overlay_path_of(lower);
    if (strcmp(path, "/") != 0 && mount_overlay(overlays, lower_path, status.st_mode, path))
        return 0;
    return mount_patchwork(overlays, lower_path, status.st_mode, path, error);
}

int overlay_mount_empty(struct overlays *overlays, const char *path, struct error *error)
{
    AUTO_FREE char *empty = new_directory(overlays, 0);
    if (mount(empty, path, NULL, MS_BIND, NULL))
        return error_system(error, "cannot mount over %s", path);
    return 0;
}
