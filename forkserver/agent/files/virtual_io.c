#include "forkserver/agent/files/virtual_io.h"

#include <sys/uio.h>
#include <unistd.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/files/real_io.h"

#define TRANSFER_LIMIT 0x7ffff000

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

/* Read or write at `*position`, or at the descriptor's offset if that is NULL. */
static long transfer(struct descriptor *descriptor, bool writes, const long *position, long buffer,
                     size_t size)
{
    int access = descriptor->flags & O_ACCMODE;
    if (size > TRANSFER_LIMIT || access == (writes ? O_RDONLY : O_WRONLY) ||
        (position && *position < 0))
        return NO_ANSWER;
    long offset = writes && descriptor->flags & O_APPEND ? descriptor->file->status.st_size
                  : position                             ? *position
                                                         : descriptor->offset;
    long moved = writes ? write_at(descriptor->file, offset, buffer, size)
                        : read_at(descriptor->file, offset, buffer, size);
    if (!position && moved > 0 && descriptor->file->kind != MEMFILE_NULL)
        descriptor->offset = offset + moved;
    return moved;
}

static long transfer_vector(struct descriptor *descriptor, bool writes, long vector,
                            unsigned long count)
{
    long total = 0;
    for (size_t i = 0; i < count; i++) {
        struct iovec part;
        if (count > UIO_MAXIOV || sys_copy(&part, (struct iovec *)vector + i, sizeof part))
            return total ? total : NO_ANSWER;
        long moved = transfer(descriptor, writes, NULL, (long)part.iov_base, part.iov_len);
        if (moved < 0)
            return total ? total : moved;
        total += moved;
    }
    return total;
}

static long seek(struct descriptor *descriptor, long distance, unsigned whence)
{
    if (whence > SEEK_END)
        return NO_ANSWER;
    if (descriptor->file->kind == MEMFILE_NULL)
        return 0;
    long base = whence == SEEK_SET   ? 0
                : whence == SEEK_CUR ? descriptor->offset
                                     : descriptor->file->status.st_size;
    long offset;
    if (__builtin_add_overflow(base, distance, &offset) || offset < 0)
        return -EINVAL;
    return descriptor->offset = offset;
}

static long control(struct descriptor *descriptor, int command, long argument)
{
    if (!descriptor->is_virtual)
        return NO_ANSWER;
    if (command == F_GETFL)
        return descriptor->flags & ~O_CLOEXEC;
    if (command == F_GETFD)
        return descriptor->flags & O_CLOEXEC ? FD_CLOEXEC : 0;
    if (command != F_SETFD || !descriptor->changed)
        return NO_ANSWER;
    descriptor->flags &= ~O_CLOEXEC;
    descriptor->flags |= argument & FD_CLOEXEC ? O_CLOEXEC : 0;
    return 0;
}

static long truncate_file(struct descriptor *descriptor, long size)
{
    bool allowed = descriptor->file->kind == MEMFILE_WRITABLE && descriptor->flags & O_ACCMODE;
    return allowed && memfiles_resize(descriptor->file, (size_t)size) ? 0 : NO_ANSWER;
}

static long answer(struct descriptor *descriptor, const struct call *call)
{
    const long *argument = call->argument;
    switch (call->number) {
    case SYS_read:
    case SYS_write:
        return transfer(descriptor, call->number == SYS_write, NULL, argument[1],
                        (size_t)argument[2]);
    case SYS_pread64:
    case SYS_pwrite64:
        return transfer(descriptor, call->number == SYS_pwrite64, &argument[3], argument[1],
                        (size_t)argument[2]);
    case SYS_readv:
    case SYS_writev:
        return transfer_vector(descriptor, call->number == SYS_writev, argument[1],
                               (size_t)argument[2]);
    case SYS_lseek:
        return seek(descriptor, argument[1], (unsigned)argument[2]);
    case SYS_fstat:
        return sys_give(argument[1], &descriptor->file->status, sizeof descriptor->file->status);
    case SYS_ftruncate:
        return truncate_file(descriptor, argument[1]);
    case SYS_ioctl:
        return syscall_is_for_terminals((unsigned)argument[1]) ? -ENOTTY : NO_ANSWER;
    case SYS_fcntl:
        return control(descriptor, (int)argument[1], argument[2]);
    case SYS_fadvise64:
        return 0;
    default:
        return NO_ANSWER;
    }
}

static long answer_random(struct descriptor *descriptor, const struct call *call)
{
    if (call->number == SYS_fstat || call->number == SYS_fcntl)
        return answer(descriptor, call);
    bool readable = (descriptor->flags & O_ACCMODE) != O_WRONLY;
    return readable ? world_read_device(WORLD, chance_host(), call) : NO_ANSWER;
}

static void open_for_real(const struct descriptor *descriptor, int fd)
{
    long opened = sys(SYS_open, descriptor->file->path, descriptor->flags);
    if (opened != fd) {
        sys(SYS_dup3, opened, fd, descriptor->flags & O_CLOEXEC);
        sys(SYS_close, opened);
    }
}

static void make_file_real(struct descriptor *descriptor, int fd)
{
    if (descriptor->changed)
        open_for_real(descriptor, fd);
    if (descriptor->offset || !descriptor->changed)
        sys(SYS_lseek, fd, descriptor->offset, SEEK_SET);
    descriptor->kind = &real_file_kind;
    descriptor->file = NULL;
}

static void make_device_real(struct descriptor *descriptor, int fd)
{
    if (descriptor->changed)
        open_for_real(descriptor, fd);
}

static const struct descriptor_kind memory_file_kind = {.answer = answer,
                                                        .make_real = make_file_real};
static const struct descriptor_kind null_kind = {.answer = answer, .make_real = make_device_real};
static const struct descriptor_kind random_kind = {.answer = answer_random,
                                                   .make_real = make_device_real};

const struct descriptor_kind *virtual_io_kind(const struct memfile *file)
{
    if (file->kind == MEMFILE_RANDOM)
        return &random_kind;
    return file->kind == MEMFILE_NULL ? &null_kind : &memory_file_kind;
}
