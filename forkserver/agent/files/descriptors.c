#include "forkserver/agent/files/descriptors.h"

#include <linux/close_range.h>

#include "forkserver/agent/base/thread.h"
#include "forkserver/agent/files/input.h"
#include "forkserver/agent/files/input_mmap.h"
#include "forkserver/agent/files/real_io.h"
#include "forkserver/agent/files/streams.h"
#include "forkserver/agent/files/virtual_io.h"

#define TABLE_SIZE    SYS_FIRST_HIDDEN
#define CONTENT_LIMIT (16 * MIB)

/* A descriptor that the snapshot has open. */
struct inherited {
    struct descriptor descriptor; /* a negative offset: not seekable */
    int copy;

    bool written; /* a regular file open for writing; these hold what it had */
    size_t size;
    void *content;
};

static struct descriptor table[TABLE_SIZE] PLACED(hot);
static struct inherited inherited[TABLE_SIZE] PLACED(large);
static bool kernel_changed[TABLE_SIZE]; /* what the kernel has there is not the snapshot's */
static int used, inherited_end, input_count;
static bool real, distrusted, flags_changed;
static bool kernel_used; /* by this run, for any descriptor */
static bool has_high;    /* the target has descriptors beyond the table, among the agent's own */

static void keep_content(struct inherited *entry, int fd, size_t size)
{
    entry->written = true;
    entry->size = size;
    if (!size || size > CONTENT_LIMIT || entry->descriptor.flags & O_APPEND)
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

static void inherit(struct inherited *entry, int fd, const struct stat *status)
{
    struct descriptor *descriptor = &entry->descriptor;
    bool is_file = S_ISREG(status->st_mode) || S_ISDIR(status->st_mode);
    descriptor->kind = is_file ? &real_file_kind : &stream_kind;
    descriptor->own_object = streams_are_renewed(fd);
    descriptor->offset = sys(SYS_lseek, fd, 0, SEEK_CUR);
    descriptor->flags = (int)sys(SYS_fcntl, fd, F_GETFL);
    descriptor->flags |= sys(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0;
    descriptor->file = memfiles_identify(status);
    entry->copy = (int)sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, SYS_FIRST_HIDDEN);
    if (descriptor->file) {
        descriptor->kind = virtual_io_kind(descriptor->file);
        descriptor->is_virtual = true;
        input_count += descriptor->file == memfiles_input();
    } else if (ORDERS->shows_output && (fd == 1 || fd == 2)) {
        descriptor->offset = -1; /* the user's: what was written there stays */
    } else if (S_ISREG(status->st_mode) && descriptor->flags & O_ACCMODE && ORDERS->confined) {
        keep_content(entry, fd, (size_t)status->st_size);
    }
}

void descriptors_find_high(void)
{
    const long dots = 2; /* the entries before that of descriptor 0 */
    uint64_t entry[8];
    long listing = sys(SYS_open, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
    sys(SYS_lseek, listing, dots + TABLE_SIZE, SEEK_SET);
    has_high = sys(SYS_getdents64, listing, entry, sizeof entry) != 0;
    sys(SYS_close, listing);
}

void descriptors_snapshot(void)
{
    for (int fd = 0; fd < TABLE_SIZE; fd++) {
        struct stat status = {0};
        if (sys(SYS_fstat, fd, &status))
            continue;
        inherit(&inherited[fd], fd, &status);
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
        table[fd] = inherited[fd].descriptor;
    used = inherited_end;
    real = kernel_used = false;
    if (input_count > 1) /* they may share one offset */
        descriptors_make_real();
}

/* Put back what all forks share: the offsets, flags and content of the snapshot's open files. */
static void restore_shared(void)
{
    for (int fd = 0; fd < inherited_end; fd++) {
        const struct inherited *entry = &inherited[fd];
        if (entry->descriptor.kind && flags_changed)
            sys(SYS_fcntl, fd, F_SETFL, entry->descriptor.flags);
        if (!entry->descriptor.kind || entry->descriptor.is_virtual)
            continue;
        if (entry->written)
            sys(SYS_ftruncate, fd, entry->size);
        if (entry->content)
            sys(SYS_pwrite64, fd, entry->content, entry->size, 0);
        if (entry->descriptor.offset >= 0)
            sys(SYS_lseek, fd, entry->descriptor.offset, SEEK_SET);
    }
    flags_changed = false;
}

void descriptors_clean_up(void)
{
    flags_changed = true;
    restore_shared();
}

void descriptors_share(void)
{
    descriptors_make_real();
    flags_changed = true;
}

void descriptors_begin_program(void)
{
    real = true;
}

void descriptors_distrust(void)
{
    distrusted = flags_changed = true;
}

static void restore(int fd)
{
    const struct inherited *entry = &inherited[fd];
    if (entry->descriptor.kind) {
        if (sys(SYS_dup3, entry->copy, fd, entry->descriptor.flags & O_CLOEXEC) < 0)
            agent_replace_worker(REPLACE_DESCRIPTORS);
    } else if (table[fd].kind || distrusted) {
        sys(SYS_close, fd);
    }
}

void descriptors_reset(void)
{
    if (!kernel_used)
        return;
    if (distrusted) {
        sys(SYS_close_range, inherited_end, TABLE_SIZE - 1, 0);
        memset(table, 0, sizeof table);
        memset(kernel_changed, 0, sizeof kernel_changed);
        used = inherited_end;
    }
    for (int fd = 0; fd < used; fd++) {
        if (kernel_changed[fd] || distrusted)
            restore(fd);
        kernel_changed[fd] = false;
    }
    distrusted = false;
    restore_shared();
    streams_renew();
}

struct descriptor *descriptors_get(int fd)
{
    bool known = (unsigned)fd < TABLE_SIZE && table[fd].kind && !thread_self()->own_descriptors;
    return known ? &table[fd] : NULL;
}

bool descriptors_stand_alone(int fd, enum effect effect)
{
    const struct descriptor *descriptor = descriptors_get(fd);
    kernel_used = true;
    return descriptor && descriptor->kind->stands_alone && descriptor->kind->stands_alone(effect);
}

bool descriptors_are_real(void)
{
    return real;
}

void descriptors_make_real(void)
{
    if (real)
        return;
    real = kernel_used = true;
    memfiles_make_real();
    input_mmap_make_real();
    for (int fd = 0; fd < used; fd++) {
        struct descriptor *descriptor = &table[fd];
        bool holds_inherited = inherited[fd].descriptor.kind && !kernel_changed[fd];
        if (descriptor->changed && holds_inherited)
            sys(SYS_close, fd);
        kernel_changed[fd] |= descriptor->changed;
        if (descriptor->is_virtual)
            descriptor->kind->make_real(descriptor, fd);
        descriptor->is_virtual = false;
    }
}

static void set(int fd, struct descriptor descriptor)
{
    table[fd] = descriptor;
    table[fd].changed = true;
    used = MAX(used, fd + 1);
}

static int lowest_free(void)
{
    int fd = 0;
    while (fd < TABLE_SIZE && table[fd].kind)
        fd++;
    return fd;
}

long descriptors_open_virtual(struct memfile *file, int flags)
{
    int fd = lowest_free();
    if (fd == TABLE_SIZE)
        return NO_ANSWER;
    set(fd, (struct descriptor){virtual_io_kind(file), .is_virtual = true, .own_object = true,
                                .flags = flags, .file = file});
    return fd;
}

/* Tell the table that the kernel has changed `fd`. */
static void set_real(long fd, struct descriptor descriptor)
{
    if (fd >= TABLE_SIZE) { /* the agent's own lie there */
        has_high = true;
        agent_replace_worker(REPLACE_DESCRIPTORS);
    } else if (fd >= 0 && !thread_self()->own_descriptors) {
        set((int)fd, descriptor);
        kernel_changed[fd] = kernel_used = true;
    }
}

/* Give a real descriptor another number, which is `to` unless the agent's own are in the way. */
static long move(long from, int to)
{
    bool closes_on_exec = sys(SYS_fcntl, from, F_GETFD) & FD_CLOEXEC;
    long moved = to < TABLE_SIZE
                     ? sys(SYS_dup3, from, to, closes_on_exec ? O_CLOEXEC : 0)
                     : sys(SYS_fcntl, from, closes_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, to);
    sys(SYS_close, from);
    return moved;
}

long descriptors_add(long fd, struct descriptor descriptor)
{
    if (fd >= 0 && !real && fd != lowest_free())
        fd = move(fd, lowest_free());
    set_real(fd, descriptor);
    return fd;
}

void descriptors_add_pair(int ends[2], struct descriptor descriptor)
{
    if (!real && ends[1] == lowest_free()) /* which is where the other end goes */
        ends[1] = (int)move(ends[1], TABLE_SIZE);
    for (int i = 0; i < 2; i++)
        ends[i] = (int)descriptors_add(ends[i], descriptor);
}

void descriptors_note_flags(int fd)
{
    const struct descriptor *descriptor = descriptors_get(fd);
    flags_changed = true;
    if (descriptor)
        set_real(fd, *descriptor);
}

long descriptors_close(int fd)
{
    const struct descriptor *descriptor = descriptors_get(fd);
    if (descriptor && descriptor->is_virtual) {
        set(fd, (struct descriptor){0});
        return 0;
    }
    if (fd >= TABLE_SIZE && !has_high)
        return -EBADF;
    if (fd >= TABLE_SIZE)
        descriptors_make_real();
    if (!descriptor && !real)
        return -EBADF;
    set_real(fd, (struct descriptor){0});
    return sys(SYS_close, fd);
}

long descriptors_close_range(const struct call *call)
{
    unsigned first = (unsigned)call->argument[0];
    unsigned last = (unsigned)call->argument[1];
    unsigned flags = (unsigned)call->argument[2];
    descriptors_make_real();
    descriptors_distrust();
    if (has_high || (flags & CLOSE_RANGE_UNSHARE && agent.spawned))
        agent_replace_worker(REPLACE_DESCRIPTORS);
    if (!has_high && first <= last) { /* spare the agent's own */
        if (first >= TABLE_SIZE)
            return 0;
        last = MIN(last, TABLE_SIZE - 1);
    }
    for (unsigned fd = first; fd <= last && fd < TABLE_SIZE; fd++)
        if (!(flags & CLOSE_RANGE_CLOEXEC) && descriptors_get((int)fd))
            set_real(fd, (struct descriptor){0});
    return sys(SYS_close_range, first, last, flags);
}
