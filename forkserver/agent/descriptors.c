#include "forkserver/agent/descriptors.h"

#include <asm/ioctls.h>
#include <sys/uio.h>

#include "forkserver/agent/input.h"
#include "forkserver/agent/streams.h"

#define SLOT_COUNT     SYS_FIRST_HIDDEN
#define NULL_DEVICE    0x103
#define CONTENT_LIMIT  (16 * MIB)
#define TRANSFER_LIMIT 0x7ffff000

enum kind {
    CLOSED,
    OTHER,
    SINK,
    INPUT
};

struct slot {
    uint8_t kind;
    bool changed; /* no longer the snapshot's descriptor */
    int flags;
    long offset; /* of the input */
};

/* A descriptor that the snapshot has open. */
struct inherited {
    struct slot slot; /* a negative offset: not seekable */
    int copy;
    int exec_flag;
    bool written; /* a regular file open for writing; these hold what it had */
    size_t size;
    void *content;
};

static struct slot slots[SLOT_COUNT];
static struct inherited inherited[SLOT_COUNT];
static int used, inherited_end, input_count;
static bool realized;
static struct stat null_status;

static void keep_content(struct inherited *entry, int fd, size_t size)
{
    entry->written = true;
    entry->size = size;
    if (!size || size > CONTENT_LIMIT || entry->slot.flags & O_APPEND)
        return;
    char path[32];
    sys_descriptor_path(path, fd);
    long reader = sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
    long memory =
        sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory > 0 && sys(SYS_read, reader, memory, size) == (long)size)
        entry->content = (void *)memory;
    sys(SYS_close, reader);
}

void descriptors_snapshot(void)
{
    for (int fd = 0; fd < SLOT_COUNT; fd++) {
        struct stat status = {0};
        if (sys(SYS_fstat, fd, &status))
            continue;
        struct inherited *entry = &inherited[fd];
        entry->slot = (struct slot){.kind = OTHER, .flags = (int)sys(SYS_fcntl, fd, F_GETFL)};
        entry->slot.offset = sys(SYS_lseek, fd, 0, SEEK_CUR);
        entry->exec_flag = sys(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0;
        entry->copy = (int)sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, SYS_FIRST_HIDDEN);
        if (input_is(&status)) {
            entry->slot.kind = INPUT;
            input_count++;
        } else if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE) {
            entry->slot.kind = SINK;
            null_status = status;
        } else if (ORDERS->shows_output && (fd == 1 || fd == 2)) {
            entry->slot.offset = -1; /* the user's: what was written there stays */
        } else if (S_ISREG(status.st_mode) && entry->slot.flags & O_ACCMODE && ORDERS->confined) {
            keep_content(entry, fd, (size_t)status.st_size);
        }
        used = inherited_end = fd + 1;
    }
}

bool descriptors_hold_input(void)
{
    return input_count > 0;
}

void descriptors_begin_run(void)
{
    for (int fd = 0; fd < used; fd++)
        slots[fd] = inherited[fd].slot;
    used = inherited_end;
    realized = false;
    if (input_count > 1) /* they may share one offset */
        descriptors_realize();
}

void descriptors_restore_shared(void)
{
    for (int fd = 0; fd < inherited_end; fd++) {
        const struct inherited *entry = &inherited[fd];
        if (entry->slot.kind != OTHER)
            continue;
        sys(SYS_fcntl, fd, F_SETFL, entry->slot.flags);
        if (entry->written)
            sys(SYS_ftruncate, fd, entry->size);
        if (entry->content)
            sys(SYS_pwrite64, fd, entry->content, entry->size, 0);
        if (entry->slot.offset >= 0)
            sys(SYS_lseek, fd, entry->slot.offset, SEEK_SET);
    }
}

void descriptors_reset(void)
{
    if (!realized)
        return;
    for (int fd = 0; fd < used; fd++) {
        const struct inherited *entry = &inherited[fd];
        if (!slots[fd].changed)
            continue;
        if (entry->slot.kind == CLOSED && slots[fd].kind != CLOSED)
            sys(SYS_close, fd);
        else if (entry->slot.kind != CLOSED && sys(SYS_dup3, entry->copy, fd, entry->exec_flag) < 0)
            agent_doom(DOOM_DESCRIPTORS);
    }
    descriptors_restore_shared();
    streams_renew();
}

void descriptors_realize(void)
{
    if (realized)
        return;
    realized = true;
    input_write();
    for (int fd = 0; fd < used; fd++) {
        const struct slot *slot = &slots[fd];
        if (slot->changed && inherited[fd].slot.kind != CLOSED)
            sys(SYS_close, fd);
        if (slot->kind != INPUT)
            continue;
        long opened = slot->changed ? sys(SYS_open, ORDERS->input_path, slot->flags) : fd;
        if (opened != fd) {
            sys(SYS_dup3, opened, fd, slot->flags & O_CLOEXEC);
            sys(SYS_close, opened);
        }
        if (slot->offset || !slot->changed)
            sys(SYS_lseek, fd, slot->offset, SEEK_SET);
    }
}

static long set_slot(long fd, enum kind kind, int flags)
{
    if (fd >= SLOT_COUNT) { /* the agent's own lie there */
        agent_doom(DOOM_DESCRIPTORS);
    } else if (fd >= 0) {
        slots[fd] = (struct slot){.kind = kind, .changed = true, .flags = flags};
        used = MAX(used, (int)fd + 1);
    }
    return fd;
}

long descriptors_opened(long fd)
{
    return set_slot(fd, OTHER, 0);
}

long descriptors_closed(long fd)
{
    return set_slot(fd, CLOSED, 0);
}

static bool open_input(long path, long flags, long *result)
{
    const int harmless = O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | 0100000;
    if (realized || (int)flags & ~harmless || !input_named(path))
        return false;
    int fd = 0;
    while (fd < SLOT_COUNT && slots[fd].kind != CLOSED)
        fd++;
    return fd < SLOT_COUNT && (*result = set_slot(fd, INPUT, (int)flags)) >= 0;
}

static long read_input(long offset, long buffer, size_t size)
{
    struct bytes content = input_content();
    if (offset < 0)
        return -EINVAL;
    size = (size_t)offset < content.size ? MIN(size, content.size - (size_t)offset) : 0;
    size_t left = sys_copy((void *)buffer, content.data + offset, size);
    return left && left == size ? -EFAULT : (long)(size - left);
}

static long read_on(struct slot *slot, long buffer, size_t size)
{
    long got = read_input(slot->offset, buffer, size);
    slot->offset += MAX(got, 0);
    return got;
}

/* readv of the input or writev to a sink. */
static long transfer_vector(struct slot *slot, const struct call *call)
{
    if ((unsigned long)call->argument[2] > UIO_MAXIOV)
        return -EINVAL;
    long total = 0;
    for (long i = 0; i < call->argument[2]; i++) {
        struct iovec part;
        if (sys_copy(&part, (struct iovec *)call->argument[1] + i, sizeof part))
            return -EFAULT;
        long moved = slot->kind == SINK ? (long)MIN(part.iov_len, TRANSFER_LIMIT)
                                        : read_on(slot, (long)part.iov_base, part.iov_len);
        if (moved < 0)
            return total ? total : moved;
        total += moved;
    }
    return total;
}

static long seek_input(struct slot *slot, long distance, int whence)
{
    long base = whence == SEEK_SET   ? 0
                : whence == SEEK_CUR ? slot->offset
                                     : (long)input_content().size;
    long offset;
    if (__builtin_add_overflow(base, distance, &offset) || offset < 0)
        return -EINVAL;
    return slot->offset = offset;
}

static long stat_slot(const struct slot *slot, long buffer)
{
    if (slot->kind == INPUT)
        return input_stat(buffer);
    return sys_copy((void *)buffer, &null_status, sizeof null_status) ? -EFAULT : 0;
}

static bool is_empty_string(long address)
{
    char first;
    return !sys_copy(&first, (void *)address, 1) && !first;
}

/* Calls on the input or a sink. Returns NO_ANSWER for those that must be real. */
#define NO_ANSWER INT64_MIN
static long answer_slot(struct slot *slot, const struct call *call)
{
    const long *argument = call->argument;
    bool input = slot->kind == INPUT;
    bool readable = input && (slot->flags & O_ACCMODE) != O_WRONLY;
    bool writable = !input && slot->flags & O_ACCMODE;
    bool sane_size = (size_t)argument[2] <= TRANSFER_LIMIT;
    switch (call->number) {
    case SYS_read:
        return readable && sane_size ? read_on(slot, argument[1], (size_t)argument[2]) : NO_ANSWER;
    case SYS_pread64:
        return readable && sane_size ? read_input(argument[3], argument[1], (size_t)argument[2])
                                     : NO_ANSWER;
    case SYS_readv:
        return readable ? transfer_vector(slot, call) : NO_ANSWER;
    case SYS_write:
        return writable && sane_size ? argument[2] : NO_ANSWER;
    case SYS_writev:
        return writable ? transfer_vector(slot, call) : NO_ANSWER;
    case SYS_lseek:
        if ((unsigned)argument[2] > SEEK_END)
            return NO_ANSWER;
        return input ? seek_input(slot, argument[1], (int)argument[2]) : 0;
    case SYS_fstat:
        return stat_slot(slot, argument[1]);
    case SYS_newfstatat:
        return argument[3] & AT_EMPTY_PATH && is_empty_string(argument[1])
                   ? stat_slot(slot, argument[2])
                   : NO_ANSWER;
    case SYS_ioctl:
        return (int)argument[1] == TCGETS || (int)argument[1] == TIOCGWINSZ ? -ENOTTY : NO_ANSWER;
    case SYS_fadvise64:
        return 0;
    case SYS_close:
        if (realized)
            return NO_ANSWER;
        descriptors_closed(slot - slots);
        return 0;
    default:
        return NO_ANSWER;
    }
}

bool descriptors_answer(const struct call *call, long *result)
{
    const long *argument = call->argument;
    unsigned fd = (unsigned)argument[0];
    switch (call->number) {
    case SYS_open:
        return open_input(argument[0], argument[1], result);
    case SYS_openat:
        return open_input(argument[1], argument[2], result);
    case SYS_stat:
    case SYS_lstat:
        return !realized && input_named(argument[0]) && (*result = input_stat(argument[1]), true);
    case SYS_access:
        return !realized && !(argument[1] & ~(R_OK | W_OK)) && input_named(argument[0]) &&
               (*result = 0, true);
    case SYS_newfstatat:
        if (!realized && fd == (unsigned)AT_FDCWD && input_named(argument[1])) {
            *result = input_stat(argument[2]);
            return true;
        }
        break;
    default:
        break;
    }
    if (fd >= SLOT_COUNT || (slots[fd].kind != SINK && (slots[fd].kind != INPUT || realized)))
        return false;
    *result = answer_slot(&slots[fd], call);
    return *result != NO_ANSWER;
}
