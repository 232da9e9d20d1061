#include "fuzz/store/output_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/file.h"

#define LOCK_TRIES    50
#define LOCK_PAUSE_US 20000

/* afl-fuzz locks the directory. Network file systems share only the locks on files, so we lock
 * one of those too. */
static int open_lock(const char *directory, size_t which, int flags)
{
    AUTO_FREE char *path = alloc_format("%s/%s", directory, which ? ".lock" : ".");
    return open(path, (which ? flags : O_RDONLY) | O_CLOEXEC, 0666);
}

/* A file system that has no locks is no reason to stop. */
static bool is_taken(int fd, int operation)
{
    return flock(fd, operation | LOCK_NB) && errno == EWOULDBLOCK;
}

bool output_is_locked(const char *directory)
{
    for (size_t which = 0; which < 2; which++) {
        AUTO_CLOSE int fd = open_lock(directory, which, O_RDONLY);
        if (fd >= 0 && is_taken(fd, LOCK_SH))
            return true;
    }
    return false;
}

/* Waits a little: output_is_locked() holds a lock for a moment, and so does a dying fuzzer. */
int output_lock_take(struct output_lock *lock, const char *directory, struct error *error)
{
    for (size_t which = 0; which < COUNT_OF(lock->fds); which++) {
        int fd = lock->fds[which] = open_lock(directory, which, O_RDWR | O_CREAT);
        if (fd < 0)
            return error_system(error, "cannot write to %s", directory);
        for (int tries = 0; is_taken(fd, LOCK_EX); usleep(LOCK_PAUSE_US))
            if (++tries == LOCK_TRIES)
                return error_set(error, -EBUSY,
                                 "%s is in use by another fuzzer: stop that one, join it with "
                                 "-S NAME, or choose another directory with -o",
                                 directory);
    }
    return 0;
}

void output_lock_release(const struct output_lock *lock)
{
    for (size_t which = 0; which < COUNT_OF(lock->fds); which++)
        file_cleanup(&lock->fds[which]);
}
