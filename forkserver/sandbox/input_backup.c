#include "forkserver/sandbox/input_backup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "forkserver/sandbox/scratch.h"
#include "util/alloc.h"
#include "util/file.h"

/* The bytes of the backup that are locked. */
enum {
    LOCK_TURN,    /* by one keeper, while it begins or ends its loan */
    LOCK_HOLDERS, /* shared, by every keeper that has one */
};

static bool lock(int fd, int command, short type, off_t byte)
{
    return fcntl(fd, command, &(struct flock){type, SEEK_SET, byte, 1}) == 0;
}

static bool is_alone(const struct loan *loan)
{
    return lock(loan->backup, F_SETLK, F_WRLCK, LOCK_HOLDERS);
}

/* The last holder removes the backup, perhaps while we wait for our turn. */
static int open_backup(struct loan *loan, struct error *error)
{
    for (struct stat status = {0}; !status.st_nlink;) {
        file_cleanup(&loan->backup);
        loan->backup = open(loan->backup_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (loan->backup < 0 || !lock(loan->backup, F_SETLKW, F_WRLCK, LOCK_TURN) ||
            fstat(loan->backup, &status))
            return error_system(error, "cannot use %s", loan->backup_path);
        if (status.st_uid != geteuid())
            return error_set(error, -EPERM, "%s is another user's: set TMPDIR", loan->backup_path);
    }
    return 0;
}

static int read_state(struct file_state *state, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status))
        return 0;
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%s is not a regular file: give -f another", path);
    state->header.exists = true;
    state->header.times[0] = status.st_atim;
    state->header.times[1] = status.st_mtim;
    return file_read(path, SANDBOX_DISK_LIMIT, &state->content, &state->size, error);
}

int loan_begin(struct loan *loan, const char *path, const char *directory, struct error *error)
{
    loan->backup = -1;
    loan->backup_path = alloc_format("%s/" SCRATCH_PREFIX "%u-%016lx", directory, geteuid(),
                                     XXH64(path, strlen(path), 0));
    struct file_state *found = &loan->found;
    int code = open_backup(loan, error);
    if (code)
        return code;
    code = read_state(found, path, error);
    bool first = is_alone(loan);
    if (!code && first &&
        (ftruncate(loan->backup, 0) ||
         file_write_all(loan->backup,
                        (struct bytes){(void *)&found->header, sizeof found->header}) ||
         file_write_all(loan->backup, (struct bytes){(void *)found->content, found->size})))
        code = error_system(error, "cannot save %s in %s", path, directory);
    if (code && first)
        unlink(loan->backup_path);
    lock(loan->backup, F_SETLK, F_RDLCK, LOCK_HOLDERS);
    lock(loan->backup, F_SETLK, F_UNLCK, LOCK_TURN);
    loan->path = code ? NULL : path;
    return code;
}

static void restore(const char *path, const struct file_state *state)
{
    if (!state->header.exists) {
        unlink(path);
        return;
    }
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0600);
    file_write_all(fd, (struct bytes){(const uint8_t *)state->content, state->size});
    futimens(fd, state->header.times);
}

void loan_end(const struct loan *loan)
{
    if (!loan->path)
        return;
    lock(loan->backup, F_SETLKW, F_WRLCK, LOCK_TURN);
    if (!is_alone(loan)) {
        restore(loan->path, &loan->found);
        return;
    }
    struct file_state saved = {.size =
                                   (size_t)lseek(loan->backup, 0, SEEK_END) - sizeof saved.header};
    AUTO_FREE char *content = saved.content = alloc_zeroed(saved.size, 1);
    if (pread(loan->backup, &saved.header, sizeof saved.header, 0) > 0 &&
        pread(loan->backup, content, saved.size, sizeof saved.header) == (ssize_t)saved.size)
        restore(loan->path, &saved);
    unlink(loan->backup_path);
}
