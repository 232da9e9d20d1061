#include "forkserver/agent/descriptors.h"

#include "forkserver/agent/input.h"
#include "forkserver/agent/mappings.h"
#include "forkserver/agent/streams.h"

#define SLOT_COUNT    SYS_FIRST_HIDDEN
#define CONTENT_LIMIT (16 * MIB)

/* A descriptor that the snapshot has open. */
struct inherited {
    struct slot slot; /* a negative offset: not seekable */
    int copy;

    bool written; /* a regular file open for writing; these hold what it had */
    size_t size;
    void *content;
};

static struct slot slots[SLOT_COUNT] PLACED(hot);
static struct inherited inherited[SLOT_COUNT] PLACED(large);
static int used, inherited_end, input_count;
static bool realized;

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
        entry->slot = (struct slot){.open = true, .flags = (int)sys(SYS_fcntl, fd, F_GETFL)};
        entry->slot.offset = sys(SYS_lseek, fd, 0, SEEK_CUR);
        entry->slot.flags |= sys(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0;
        entry->copy = (int)sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, SYS_FIRST_HIDDEN);
        if (input_is(&status)) {
            entry->slot.file = memfiles_input();
            input_count++;
        } else if (S_ISCHR(status.st_mode) && status.st_rdev == memfiles_null()->status.st_rdev) {
            entry->slot.file = memfiles_null();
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
        if (!entry->slot.open || entry->slot.file)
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

void descriptors_distrust(void)
{
    sys(SYS_close_range, inherited_end, SLOT_COUNT - 1, 0);
    for (int fd = 0; fd < SLOT_COUNT; fd++)
        slots[fd] = (struct slot){.open = fd < inherited_end, .changed = fd < inherited_end};
    used = inherited_end;
}

void descriptors_reset(void)
{
    if (!realized)
        return;
    for (int fd = 0; fd < used; fd++) {
        const struct inherited *entry = &inherited[fd];
        if (!slots[fd].changed)
            continue;
        if (!entry->slot.open && slots[fd].open)
            sys(SYS_close, fd);
        else if (entry->slot.open &&
                 sys(SYS_dup3, entry->copy, fd, entry->slot.flags & O_CLOEXEC) < 0)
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
    memfiles_realize();
    mappings_realize();
    for (int fd = 0; fd < used; fd++) {
        const struct slot *slot = &slots[fd];
        if (slot->changed && inherited[fd].slot.open)
            sys(SYS_close, fd);
        if (!slot->file)
            continue;
        long opened = slot->changed ? sys(SYS_open, slot->file->path, slot->flags) : fd;
        if (opened != fd) {
            sys(SYS_dup3, opened, fd, slot->flags & O_CLOEXEC);
            sys(SYS_close, opened);
        }
        if (slot->offset || (!slot->changed && slot->file->kind != MEMFILE_NULL))
            sys(SYS_lseek, fd, slot->offset, SEEK_SET);
    }
}

static long set_slot(long fd, struct slot slot)
{
    if (fd >= SLOT_COUNT) { /* the agent's own lie there */
        agent_doom(DOOM_DESCRIPTORS);
    } else if (fd >= 0) {
        slots[fd] = slot;
        used = MAX(used, (int)fd + 1);
    }
    return fd;
}

long descriptors_opened(long fd)
{
    return set_slot(fd, (struct slot){.open = true, .changed = true});
}

long descriptors_closed(long fd)
{
    return set_slot(fd, (struct slot){.changed = true});
}

int descriptors_open_virtual(struct memfile *file, int flags)
{
    int fd = 0;
    while (fd < SLOT_COUNT && slots[fd].open)
        fd++;
    return fd < SLOT_COUNT ? (int)set_slot(fd, (struct slot){true, true, flags, file}) : -1;
}

struct slot *descriptors_virtual(int fd)
{
    struct slot *slot = (unsigned)fd < SLOT_COUNT ? &slots[fd] : NULL;
    return slot && slot->file && (!realized || slot->file->kind == MEMFILE_NULL) ? slot : NULL;
}

bool descriptors_are_real(void)
{
    return realized;
}
