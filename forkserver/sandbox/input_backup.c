#include "forkserver/sandbox/input_backup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "forkserver/sandbox/plan.h"
#include "util/alloc.h"
#include "util/file.h"

/* Locks are on bytes of the directory, so that they need no file and go with their process. A
 * directory takes only shared locks, but shows whether another process has one. */
enum lock {
    LOCK_TURN, /* while a launch begins or ends */
    LOCK_USE,  /* from its beginning to its end */
};

static bool set_lock(const struct input_backup *backup, enum lock lock, short type)
{
    struct flock range = {type, SEEK_SET, backup->locks + lock, 1};
    return fcntl(backup->directory, F_OFD_SETLK, &range) == 0;
}

static bool another_has(const struct input_backup *backup, enum lock lock)
{
    struct flock range = {F_WRLCK, SEEK_SET, backup->locks + lock, 1};
    fcntl(backup->directory, F_OFD_GETLK, &range);
    return range.l_type != F_UNLCK;
}

static bool take_turn(const struct input_backup *backup)
{
    unsigned seed = (unsigned)getpid();
    while (set_lock(backup, LOCK_TURN, F_RDLCK)) {
        if (!another_has(backup, LOCK_TURN))
            return true;
        set_lock(backup, LOCK_TURN, F_UNLCK);
        usleep((unsigned)rand_r(&seed) % 2000);
    }
    return false;
}

static int open_and_take_turn(struct input_backup *backup, const char *path, struct error *error)
{
    AUTO_FREE char *parent = path_parent(path);
    const char *name = basename(path);
    backup->locks = (off_t)(XXH64(name, strlen(name), 0) >> 3) * 2;
    backup->directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (backup->directory < 0 || !take_turn(backup))
        return error_system(error, "cannot use the directory of %s, which -f names", path);
    return 0;
}

int input_backup_recover(const char *path, const char *output, struct error *error)
{
    if (!set_aside_exists(path, output))
        return 0;
    struct input_backup backup = {0};
    int code = open_and_take_turn(&backup, path, error);
    if (!code && !another_has(&backup, LOCK_USE))
        code = set_aside_recover(path, output, error);
    file_cleanup(&backup.directory);
    return code;
}

static int begin_first(const char *path, const char *output, struct error *error)
{
    int code = set_aside_recover(path, output, error);
    return code ? code : set_aside(path, output, error);
}

static int begin_later(struct input_backup *backup, const char *path, struct error *error)
{
    int code = file_read(path, SANDBOX_DISK_LIMIT, &backup->earlier_input.data,
                         &backup->earlier_input.size, error);
    return code == -ENOENT ? 0 : code;
}

int input_backup_begin(struct input_backup *backup, const char *path, const char *output,
                       struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%s is not a regular file: give -f another", path);
    int code = open_and_take_turn(backup, path, error);
    if (code)
        return code;
    if (another_has(backup, LOCK_USE))
        code = begin_later(backup, path, error);
    else
        code = begin_first(path, output, error);
    if (!code && !set_lock(backup, LOCK_USE, F_RDLCK))
        code = error_system(error, "cannot lock the directory of %s", path);
    backup->has_original = set_aside_exists(path, output);
    backup->path = code ? NULL : path;
    set_lock(backup, LOCK_TURN, F_UNLCK);
    return code;
}

static void restore_earlier_input(const struct input_backup *backup)
{
    AUTO_CLOSE int fd = open(backup->path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0600);
    file_write_all(fd, (struct bytes){(const uint8_t *)backup->earlier_input.data,
                                      backup->earlier_input.size});
}

int input_backup_end(struct input_backup *backup, struct error *error)
{
    if (!backup->path || !take_turn(backup))
        return 0;
    int code = 0;
    if (another_has(backup, LOCK_USE)) {
        if (backup->earlier_input.data)
            restore_earlier_input(backup);
    } else if (backup->has_original) {
        code = set_aside_put_back(backup->path, error);
    } else {
        unlink(backup->path);
    }
    /* Closing would not do, as the fuzzer has a copy of the descriptor. */
    set_lock(backup, LOCK_USE, F_UNLCK);
    set_lock(backup, LOCK_TURN, F_UNLCK);
    return code;
}
