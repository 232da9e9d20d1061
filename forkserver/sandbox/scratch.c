#include "forkserver/sandbox/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/file.h"

/* The store takes a library to preload, so its path must suit LD_PRELOAD and allow code. */
static bool serves(const char *directory, uint64_t bytes)
{
    struct statvfs space;
    return directory && !strpbrk(directory, " :") && statvfs(directory, &space) == 0 &&
           !(space.f_flag & ST_NOEXEC) && space.f_bavail * space.f_bsize > bytes &&
           access(directory, W_OK) == 0;
}

static int make_directory(const char *base, const char **path, struct error *error)
{
    AUTO_FREE char *name = alloc_format("%s/" SCRATCH_PREFIX "XXXXXX", base);
    if (!mkdtemp(name))
        return error_system(error, "cannot create a directory in %s (TMPDIR names another)", base);
    *path = path_resolve(name);
    return 0;
}

int scratch_create(struct plan *plan, struct error *error)
{
    const char *base = getenv("TMPDIR");
    /* /dev/shm is memory, so the fastest; but a container's is small. */
    if (!serves(base, 0))
        base = serves("/dev/shm", 4 * SANDBOX_DISK_LIMIT) ? "/dev/shm" : "/tmp";
    int code = make_directory(base, &plan->home, error);
    if (code)
        return code;
    plan->store = open(plan->home, O_RDONLY | O_DIRECTORY);
    if (plan->store < 0 || mkdirat(plan->store, STORE_INPUT_DIRECTORY, 0700))
        return error_system(error, "cannot use the directory %s", plan->home);
    /* In the store, they would pass for what the target has written. */
    return plan->stand_ins.count ? make_directory(base, &plan->stand_in_home, error) : 0;
}

/* Unlink what can be in the directory `name` of `top`, and move the rest up into `top`. Returns
 * whether that changed anything. */
static bool dissolve(int top, const char *name, unsigned long *moved)
{
    DIR *entries = fdopendir(openat(top, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    if (!entries)
        return false;
    bool changed = false, is_top = strcmp(name, ".") == 0;
    int fd = dirfd(entries);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *child = entry->d_name;
        if (strcmp(child, ".") == 0 || strcmp(child, "..") == 0)
            continue;
        if (unlinkat(fd, child, 0) == 0 ||
            (errno == EISDIR && unlinkat(fd, child, AT_REMOVEDIR) == 0)) {
            changed = true;
        } else if (errno == ENOTEMPTY) {
            AUTO_FREE char *new_name = alloc_format("moved-%lu", ++*moved);
            fchmodat(fd, child, 0700, 0);
            changed |= is_top ? dissolve(top, child, moved) : !renameat(fd, child, top, new_name);
        }
    }
    closedir(entries);
    return changed;
}

static void remove_directory(const char *path, int fd)
{
    unsigned long moved = 0;
    while (rmdir(path) && dissolve(fd, ".", &moved))
        continue;
}

void scratch_remove(const struct plan *plan)
{
    if (plan->home)
        remove_directory(plan->home, plan->store);
    if (plan->stand_in_home) {
        AUTO_CLOSE int fd = open(plan->stand_in_home, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        remove_directory(plan->stand_in_home, fd);
    }
}
