#include "forkserver/agent/answers.h"

#include <asm/ioctls.h>

#include <sys/uio.h>
#include <unistd.h>

#include "forkserver/agent/descriptors.h"

#define TRANSFER_LIMIT 0x7ffff000
#define LARGE_FILE     0100000 /* the kernel's O_LARGEFILE */
#define KEPT_FLAGS     (O_ACCMODE | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_APPEND | LARGE_FILE)

static long read_at(const struct memfile *file, long offset, long buffer, size_t size)
{
    size = offset < file->status.st_size ? MIN(size, (size_t)(file->status.st_size - offset)) : 0;
    size_t left = sys_copy((void *)buffer, file->data + offset, size);
    return left && left == size ? -EFAULT : (long)(size - left);
}

static long write_at(struct memfile *file, long offset, long buffer, size_t size)
{
    if (file->kind == MEMFILE_NULL || !size)
        return (long)size;
    size_t before = (size_t)file->status.st_size;
    uint8_t *place = memfiles_extend(file, (size_t)offset, (size_t)offset + size);
    if (place && !sys_copy(place, (void *)buffer, size))
        return (long)size;
    if (place)
        memfiles_resize(file, before);
    return NO_ANSWER;
}

/* Read or write at `*position`, or at the slot's offset if that is NULL. */
static long transfer(struct slot *slot, bool writes, const long *position, long buffer, size_t size)
{
    int access = slot->flags & O_ACCMODE;
    if (size > TRANSFER_LIMIT || access == (writes ? O_RDONLY : O_WRONLY) ||
        (position && *position < 0))
        return NO_ANSWER;
    long offset = writes && slot->flags & O_APPEND ? slot->file->status.st_size
                  : position                       ? *position
                                                   : slot->offset;
    long moved = writes ? write_at(slot->file, offset, buffer, size)
                        : read_at(slot->file, offset, buffer, size);
    if (!position && moved > 0 && slot->file->kind != MEMFILE_NULL)
        slot->offset = offset + moved;
    return moved;
}

static long transfer_vector(struct slot *slot, bool writes, long vector, unsigned long count)
{
    long total = 0;
    for (size_t i = 0; i < count; i++) {
        struct iovec part;
        if (count > UIO_MAXIOV || sys_copy(&part, (struct iovec *)vector + i, sizeof part))
            return total ? total : NO_ANSWER;
        long moved = transfer(slot, writes, NULL, (long)part.iov_base, part.iov_len);
        if (moved < 0)
            return total ? total : moved;
        total += moved;
    }
    return total;
}

static long seek(struct slot *slot, long distance, unsigned whence)
{
    if (whence > SEEK_END)
        return NO_ANSWER;
    if (slot->file->kind == MEMFILE_NULL)
        return 0;
    long base = whence == SEEK_SET   ? 0
                : whence == SEEK_CUR ? slot->offset
                                     : slot->file->status.st_size;
    long offset;
    if (__builtin_add_overflow(base, distance, &offset) || offset < 0)
        return -EINVAL;
    return slot->offset = offset;
}

static uint32_t major(dev_t device)
{
    return device >> 8 & 0xfff;
}

static uint32_t minor(dev_t device)
{
    return (device & 0xff) | (device >> 12 & 0xfff00);
}

static long give_statx(long address, const struct stat *from)
{
    struct statx status = {
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = (uint32_t)from->st_blksize,
        .stx_nlink = (uint32_t)from->st_nlink,
        .stx_uid = from->st_uid,
        .stx_gid = from->st_gid,
        .stx_mode = (uint16_t)from->st_mode,
        .stx_ino = from->st_ino,
        .stx_size = (uint64_t)from->st_size,
        .stx_blocks = (uint64_t)from->st_blocks,
        .stx_atime = {from->st_atim.tv_sec, (uint32_t)from->st_atim.tv_nsec},
        .stx_ctime = {from->st_ctim.tv_sec, (uint32_t)from->st_ctim.tv_nsec},
        .stx_mtime = {from->st_mtim.tv_sec, (uint32_t)from->st_mtim.tv_nsec},
        .stx_rdev_major = major(from->st_rdev),
        .stx_rdev_minor = minor(from->st_rdev),
        .stx_dev_major = major(from->st_dev),
        .stx_dev_minor = minor(from->st_dev),
    };
    return sys_give(address, &status, sizeof status);
}

static long control(struct slot *slot, int command, long argument)
{
    if (command == F_GETFL)
        return slot->flags & ~O_CLOEXEC;
    if (descriptors_are_real())
        return NO_ANSWER;
    if (command == F_GETFD)
        return slot->flags & O_CLOEXEC ? FD_CLOEXEC : 0;
    if (command != F_SETFD || !slot->changed)
        return NO_ANSWER;
    slot->flags = (slot->flags & ~O_CLOEXEC) | (argument & FD_CLOEXEC ? O_CLOEXEC : 0);
    return 0;
}

/* A call whose first argument is a descriptor. */
static long on_descriptor(const struct call *call)
{
    const long *argument = call->argument;
    struct slot *slot = descriptors_virtual((int)argument[0]);
    if (!slot)
        return NO_ANSWER;
    switch (call->number) {
    case SYS_read:
    case SYS_write:
        return transfer(slot, call->number == SYS_write, NULL, argument[1], (size_t)argument[2]);
    case SYS_pread64:
    case SYS_pwrite64:
        return transfer(slot, call->number == SYS_pwrite64, &argument[3], argument[1],
                        (size_t)argument[2]);
    case SYS_readv:
    case SYS_writev:
        return transfer_vector(slot, call->number == SYS_writev, argument[1], (size_t)argument[2]);
    case SYS_lseek:
        return seek(slot, argument[1], (unsigned)argument[2]);
    case SYS_fstat:
        return sys_give(argument[1], &slot->file->status, sizeof slot->file->status);
    case SYS_ftruncate:
        return slot->file->kind == MEMFILE_WRITABLE && slot->flags & O_ACCMODE &&
                       memfiles_resize(slot->file, (size_t)argument[1])
                   ? 0
                   : NO_ANSWER;
    case SYS_ioctl:
        return (int)argument[1] == TCGETS || (int)argument[1] == TIOCGWINSZ ? -ENOTTY : NO_ANSWER;
    case SYS_fcntl:
        return control(slot, (int)argument[1], argument[2]);
    case SYS_fadvise64:
        return 0;
    case SYS_close:
        if (descriptors_are_real())
            return NO_ANSWER;
        descriptors_closed((int)argument[0]);
        return 0;
    default:
        return NO_ANSWER;
    }
}

/* The file at `path`, or NULL if nothing can be said of it here. */
static struct memfile *look_up(long directory, long path, bool follow)
{
    if ((int)directory != AT_FDCWD || descriptors_are_real())
        return NULL;
    struct memfile *file = memfiles_find(path);
    return file->kind == MEMFILE_OPAQUE || (file->is_link && !follow) ? NULL : file;
}

static long open_file(long directory, long path, int flags, int mode)
{
    if (flags & ~(KEPT_FLAGS | O_NOCTTY | O_CREAT | O_TRUNC) || (flags & O_ACCMODE) == O_ACCMODE)
        return NO_ANSWER;
    struct memfile *file = look_up(directory, path, !(flags & O_NOFOLLOW));
    if (!file || file->kind == MEMFILE_PRESENT)
        return NO_ANSWER;
    if (file->kind == MEMFILE_ABSENT && !(flags & O_CREAT))
        return -ENOENT;
    bool claims = file->kind == MEMFILE_ABSENT ||
                  (file->kind == MEMFILE_READABLE && flags & (O_ACCMODE | O_TRUNC));
    if ((claims && !memfiles_claim(file, mode)) ||
        (file->kind == MEMFILE_WRITABLE && flags & O_TRUNC && !memfiles_resize(file, 0)))
        return NO_ANSWER;
    int fd = descriptors_open_virtual(file, (flags & KEPT_FLAGS) | LARGE_FILE);
    return fd < 0 ? NO_ANSWER : fd;
}

static long describe(const struct call *call, long directory, long path, long flags, long out)
{
    char first;
    const struct memfile *file;
    if (flags & AT_EMPTY_PATH && !sys_copy(&first, (void *)path, 1) && !first) {
        const struct slot *slot = descriptors_virtual((int)directory);
        file = slot ? slot->file : NULL;
    } else {
        file = look_up(directory, path, !(flags & AT_SYMLINK_NOFOLLOW));
    }
    if (!file || file->kind == MEMFILE_ABSENT)
        return file ? -ENOENT : NO_ANSWER;
    return call->number == SYS_statx ? give_statx(out, &file->status)
                                     : sys_give(out, &file->status, sizeof file->status);
}

/* access or readlink, whose result for a plain file of our own is `plain`. */
static long ask_about(const struct call *call, long directory, long path, long plain)
{
    const struct memfile *file = look_up(directory, path, true);
    if (!file || file->kind == MEMFILE_ABSENT)
        return file ? -ENOENT : NO_ANSWER;
    return file->kind == MEMFILE_WRITABLE ? plain : sys_call(call);
}

static long plain_access(long mode)
{
    return mode & ~(R_OK | W_OK) ? NO_ANSWER : 0;
}

long answers_give(const struct call *call)
{
    const long *argument = call->argument;
    switch (call->number) {
    case SYS_open:
        return open_file(AT_FDCWD, argument[0], (int)argument[1], (int)argument[2]);
    case SYS_openat:
        return open_file(argument[0], argument[1], (int)argument[2], (int)argument[3]);
    case SYS_stat:
        return describe(call, AT_FDCWD, argument[0], 0, argument[1]);
    case SYS_lstat:
        return describe(call, AT_FDCWD, argument[0], AT_SYMLINK_NOFOLLOW, argument[1]);
    case SYS_newfstatat:
        return describe(call, argument[0], argument[1], argument[3], argument[2]);
    case SYS_statx:
        return describe(call, argument[0], argument[1], argument[2], argument[4]);
    case SYS_access:
        return ask_about(call, AT_FDCWD, argument[0], plain_access(argument[1]));
    case SYS_faccessat:
    case SYS_faccessat2:
        return ask_about(call, argument[0], argument[1], plain_access(argument[2]));
    case SYS_readlink:
        return ask_about(call, AT_FDCWD, argument[0], -EINVAL);
    default:
        return on_descriptor(call);
    }
}
