#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/array.h"

static int too_large(const char *path, size_t limit, struct error *error)
{
    return error_set(error, -EFBIG, "%s is larger than the limit of %zu bytes", path, limit);
}

int file_read(const char *path, size_t limit, char **data, size_t *size, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return error_system(error, "cannot read %s", path);
    if ((size_t)status.st_size > limit && S_ISREG(status.st_mode))
        return too_large(path, limit, error);

    ARRAY(char) text = {0};
    array_reserve(&text, status.st_size ? (size_t)status.st_size + 1 : 4 * KIB);
    for (ssize_t got = 1; got;) {
        array_reserve(&text, text.count + 1);
        got = TEMP_FAILURE_RETRY(read(fd, text.items + text.count, text.capacity - text.count));
        if (got < 0 || (text.count += (size_t)got) > limit) {
            int code = got < 0 ? error_system(error, "cannot read %s", path)
                               : too_large(path, limit, error);
            array_free(&text);
            return code;
        }
    }
    text.items[text.count] = '\0';
    *data = text.items;
    if (size)
        *size = text.count;
    return 0;
}

int file_write_all(int fd, struct bytes content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, content.data + done, content.size - done));
        if (wrote < 0)
            return -errno;
        done += (size_t)wrote;
    }
    return 0;
}

/* EINVAL says that there is no disk behind `fd`. */
static bool flush(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL;
}

/* Flush the directory that lists `path`. One that we may only write to cannot be opened for that.
 */
static bool flush_entry(const char *path)
{
    AUTO_FREE char *directory = alloc_format("%.*s.", (int)(basename(path) - path), path);
    AUTO_CLOSE int fd = open(directory, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? errno == EACCES : flush(fd);
}

static bool fill(const char *path, int flags, struct bytes content, bool durable)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return false;
    bool written = file_write_all(fd, content) == 0 && (!durable || flush(fd));
    return close(fd) == 0 && written;
}

static int write_whole(const char *path, struct bytes content, bool durable, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fill(path, 0, content, durable) ? 0 : error_system(error, "cannot write %s", path);
    int directory_length = (int)(basename(path) - path);
    AUTO_FREE char *temporary = alloc_format("%.*s.partial-%d", directory_length, path, getpid());
    if (fill(temporary, O_NOFOLLOW, content, durable) && rename(temporary, path) == 0 &&
        (!durable || flush_entry(path)))
        return 0;
    int code = error_system(error, "cannot write %s", path);
    unlink(temporary);
    return code;
}

int file_write(const char *path, struct bytes content, struct error *error)
{
    return write_whole(path, content, false, error);
}

int file_write_durably(const char *path, struct bytes content, struct error *error)
{
    return write_whole(path, content, true, error);
}

int file_make_directories(const char *path, struct error *error)
{
    size_t length = strlen(path);
    for (size_t end = MIN(length, 1); end <= length; end++) {
        if (path[end] && path[end] != '/')
            continue;
        AUTO_FREE char *prefix = alloc_copy(path, end);
        bool exists = mkdir(prefix, 0777) == 0 ? flush_entry(prefix) : errno == EEXIST;
        if (!exists)
            return error_system(error, "cannot create the directory %s", prefix);
    }
    AUTO_FREE char *inside = alloc_format("%s/.", path);
    if (access(inside, F_OK))
        return error_system(error, "cannot create the directory %s", path);
    return 0;
}

void file_cleanup(const int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
