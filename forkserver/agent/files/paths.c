#include "forkserver/agent/files/paths.h"

#include <unistd.h>

#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/real_io.h"

#define LARGE_FILE 0100000 /* the kernel's O_LARGEFILE */
#define KEPT_FLAGS (O_ACCMODE | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_APPEND | LARGE_FILE)

/* A call's directory and path, and the arguments that follow them. */
struct naming {
    const struct call *call;
    int directory;
    long path;
    const long *rest;
};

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

/* The file that is named, or NULL if nothing can be said of it here. */
static struct memfile *look_up(const struct naming *naming, bool follow)
{
    if (naming->directory != AT_FDCWD || descriptors_are_real())
        return NULL;
    struct memfile *file = memfiles_find(naming->path);
    return file->kind == MEMFILE_OPAQUE || (file->is_link && !follow) ? NULL : file;
}

/* A large file or a directory gets a real descriptor, beside the virtual ones. */
static long open_present(const struct naming *naming, const struct memfile *file, int flags)
{
    bool ordinary = S_ISREG(file->status.st_mode) || S_ISDIR(file->status.st_mode);
    if (!ordinary || flags & (O_ACCMODE | O_CREAT | O_TRUNC) || !memfiles_let_kernel_look())
        return NO_ANSWER;
    return descriptors_add(sys_call(naming->call),
                           (struct descriptor){.kind = &real_file_kind, .own_object = true});
}

static long open_file(const struct naming *naming)
{
    int flags = (int)naming->rest[0];
    struct memfile *file = look_up(naming, !(flags & O_NOFOLLOW));
    if (file && file->kind == MEMFILE_PRESENT)
        return open_present(naming, file, flags);
    if (!file || flags & ~(KEPT_FLAGS | O_NOCTTY | O_CREAT | O_TRUNC) ||
        (flags & O_ACCMODE) == O_ACCMODE)
        return NO_ANSWER;
    if (file->kind == MEMFILE_ABSENT && !(flags & O_CREAT))
        return -ENOENT;
    bool claims = file->kind == MEMFILE_ABSENT ||
                  (file->kind == MEMFILE_READABLE && flags & (O_ACCMODE | O_TRUNC));
    if ((claims && !memfiles_claim(file, (int)naming->rest[1])) ||
        (file->kind == MEMFILE_WRITABLE && flags & O_TRUNC && !memfiles_resize(file, 0)))
        return NO_ANSWER;
    return descriptors_open_virtual(file, (flags & KEPT_FLAGS) | LARGE_FILE);
}

static long describe(const struct naming *naming, long flags, long out)
{
    const struct memfile *file;
    if (flags & AT_EMPTY_PATH && sys_is_empty(naming->path)) {
        const struct descriptor *descriptor = descriptors_get(naming->directory);
        file = descriptor ? descriptor->file : NULL;
    } else {
        file = look_up(naming, !(flags & AT_SYMLINK_NOFOLLOW));
    }
    if (!file || file->kind == MEMFILE_ABSENT)
        return file ? -ENOENT : NO_ANSWER;
    return naming->call->number == SYS_statx ? give_statx(out, &file->status)
                                             : sys_give(out, &file->status, sizeof file->status);
}

/* access or readlink, whose result for a file that is written in memory is `if_written`. */
static long ask_about(const struct naming *naming, long if_written)
{
    const struct memfile *file = look_up(naming, true);
    if (!file || file->kind == MEMFILE_ABSENT)
        return file ? -ENOENT : NO_ANSWER;
    return file->kind == MEMFILE_WRITABLE ? if_written : sys_call(naming->call);
}

long paths_answer(const struct call *call, struct file_arguments file)
{
    const struct naming naming = {call, (int)syscall_argument(call, file.descriptor, AT_FDCWD),
                                  syscall_argument(call, file.path, 0), call->argument + file.path};
    const long *rest = naming.rest;
    switch (call->number) {
    case SYS_open:
    case SYS_openat:
        return open_file(&naming);
    case SYS_stat:
        return describe(&naming, 0, rest[0]);
    case SYS_lstat:
        return describe(&naming, AT_SYMLINK_NOFOLLOW, rest[0]);
    case SYS_newfstatat:
        return describe(&naming, rest[1], rest[0]);
    case SYS_statx:
        return describe(&naming, rest[0], rest[2]);
    case SYS_access:
    case SYS_faccessat:
    case SYS_faccessat2:
        return ask_about(&naming, rest[0] & ~(R_OK | W_OK) ? NO_ANSWER : 0);
    case SYS_readlink:
    case SYS_readlinkat:
        return ask_about(&naming, -EINVAL);
    default:
        return NO_ANSWER;
    }
}
