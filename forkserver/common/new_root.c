#include "forkserver/common/new_root.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define READ_STEP 64 /* no aligned step crosses the end of a page */
#define OUTSIDE   (-1)

static bool read_path(const struct guest *guest, long address, char *path, size_t capacity)
{
    for (size_t size = 0; size + READ_STEP <= capacity;) {
        size_t step = READ_STEP - ((size_t)address + size) % READ_STEP;
        if (!guest_read(guest, address + (long)size, path + size, step))
            return false;
        for (size_t end = size + step; size < end; size++)
            if (!path[size])
                return true;
    }
    return false;
}

/* Copy `path`, which starts `depth` below the root, without each ".." that would leave that. */
static void copy_within(char *out, const char *path, int depth)
{
    while (*path) {
        size_t length = 0;
        while (path[length] && path[length] != '/')
            length++;
        bool goes_up = length == 2 && path[0] == '.' && path[1] == '.';
        bool stays = !length || (length == 1 && path[0] == '.');
        size_t skipped = goes_up && depth == 0; /* which leaves "." */
        if (!stays && !skipped)
            depth += goes_up ? -1 : 1;
        length += path[length] == '/';
        memcpy(out, path + skipped, length - skipped);
        out += length - skipped;
        path += length;
    }
    *out = '\0';
}

/* Point the argument at the real path, which is put just below `*scratch`. */
static void rewrite(const struct new_root *root, const struct guest *guest, struct call *call,
                    struct file_arguments file, long *scratch)
{
    char path[GUEST_PATH_LIMIT - ROOT_LIMIT], real[GUEST_PATH_LIMIT];
    if (!file.path || !read_path(guest, call->argument[file.path - 1], path, sizeof path))
        return;
    if (path[0] == '/') {
        memcpy(real, root->path, root->length);
        copy_within(real + root->length, path, 0);
    } else if ((int)syscall_argument(call, file.descriptor, AT_FDCWD) == AT_FDCWD &&
               root->depth != OUTSIDE) {
        copy_within(real, path, root->depth);
    } else {
        return;
    }
    size_t size = strlen(real) + 1;
    *scratch -= (long)size;
    if (guest_write(guest, *scratch, real, size))
        call->argument[file.path - 1] = *scratch;
}

bool new_root_begin(const struct new_root *root, const struct guest *guest, const struct call *call,
                    struct guest_step *step)
{
    if (!root->length && call->number != SYS_chroot)
        return false;
    const struct syscall_row *row = syscall_row(call->number);
    struct file_arguments file = row->files[0];
    if (call->number == SYS_execve || call->number == SYS_execveat)
        file = syscall_file_consulted(call);
    else if (call->number == SYS_chroot)
        file = (struct file_arguments){.path = 1};
    if (!file.path && call->number != SYS_getcwd && call->number != SYS_fchdir)
        return false;
    *step = (struct guest_step){*call, *call};
    long scratch = guest->scratch;
    if (root->length) {
        rewrite(root, guest, &step->first, file, &scratch);
        rewrite(root, guest, &step->first, row->files[1], &scratch);
    }
    if (call->number == SYS_chroot || call->number == SYS_getcwd)
        step->first.number = NO_CALL;
    return true;
}

/* Gives the length of the real working directory, or -errno. */
static long real_directory(const struct guest *guest, char path[GUEST_PATH_LIMIT])
{
    long place = guest->scratch - GUEST_SCRATCH_SIZE;
    long size = guest_call(guest, SYS_getcwd, place, GUEST_PATH_LIMIT);
    if (size <= 0)
        return size ?: -ENOENT;
    return guest_read(guest, place, path, (size_t)size) ? size - 1 : -EFAULT;
}

/* What follows the root in the real `path`, or NULL if that lies elsewhere. */
static const char *below(const struct new_root *root, const char *path)
{
    if (strlen(path) < root->length || memcmp(path, root->path, root->length) != 0)
        return NULL;
    const char *rest = path + root->length;
    return !*rest || *rest == '/' ? rest : NULL;
}

static void measure_depth(struct new_root *root, const struct guest *guest)
{
    char path[GUEST_PATH_LIMIT] = "";
    const char *rest = real_directory(guest, path) > 0 ? below(root, path) : NULL;
    root->depth = rest ? 0 : OUTSIDE;
    for (; rest && *rest; rest++)
        root->depth += *rest == '/';
}

/* Only going there tells a directory's real path. */
static long change_root(struct new_root *root, const struct guest *guest, long named)
{
    char before[GUEST_PATH_LIMIT], path[GUEST_PATH_LIMIT];
    long before_length = real_directory(guest, before);
    long length = before_length < 0 ? before_length : guest_call(guest, SYS_chdir, named);
    if (length < 0)
        return length;
    length = real_directory(guest, path);
    guest_call(guest, SYS_chdir, guest_place(guest, before, (size_t)before_length + 1));
    if (length < 0 || length >= ROOT_LIMIT)
        return -ENAMETOOLONG;
    root->length = length > 1 ? (uint32_t)length : 0;
    memcpy(root->path, path, (size_t)length + 1);
    measure_depth(root, guest);
    return 0;
}

static long give_directory(const struct new_root *root, const struct guest *guest,
                           const long *argument)
{
    char path[GUEST_PATH_LIMIT];
    long length = real_directory(guest, path);
    if (length < 0)
        return length;
    const char *rest = below(root, path);
    if (!rest || !*rest)
        rest = "/";
    size_t size = strlen(rest) + 1;
    if (size > (size_t)argument[1])
        return -ERANGE;
    return guest_write(guest, argument[0], rest, size) ? (long)size : -EFAULT;
}

long new_root_finish(struct new_root *root, const struct guest *guest,
                     const struct guest_step *step, long result)
{
    long number = step->asked.number;
    if (number == SYS_chroot)
        return change_root(root, guest, step->first.argument[0]);
    if (number == SYS_getcwd)
        return give_directory(root, guest, step->asked.argument);
    if ((number == SYS_chdir || number == SYS_fchdir) && !result)
        measure_depth(root, guest);
    return result;
}
