#include "forkserver/sandbox/path_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/sandbox/caller.h"
#include "forkserver/sandbox/landlock.h"
#include "forkserver/sandbox/shadow_changes.h"
#include "forkserver/sandbox/shadow_looks.h"
#include "util/alloc.h"

/* One call that waits for its answer. */
struct question {
    struct path_calls *calls;
    pid_t thread;
    const struct call *call;
    const long *rest; /* the arguments after its last path */
    int flags;        /* O_ flags for an open, else those of flags_argument() */
    struct place places[2];
};

/* The argument with AT_ or RENAME_ flags, counted from 1, or 0. */
static uint8_t flags_argument(long call)
{
    switch (call) {
    case SYS_statx:
    case SYS_unlinkat:
        return 3;
    case SYS_newfstatat:
    case SYS_faccessat2:
    case SYS_utimensat:
        return 4;
    case SYS_linkat:
    case SYS_renameat2:
        return 5;
    default:
        return 0;
    }
}

void path_calls_ask(struct filter *filter, long call)
{
    const struct syscall_row *row = syscall_row(call);
    bool asks = row->files[0].path || call == SYS_fchdir || call == SYS_getcwd;
    /* The agent puts a file's mode and times back with these. */
    if (row->files[0].change == CHANGE_ATTRIBUTES)
        asks = call == SYS_chmod || call == SYS_fchmodat || call == SYS_utimensat;
    /* This is fstat(). */
    if (row->use & USE_MEASURES && flags_argument(call))
        filter_add(filter, SECCOMP_RET_ALLOW, CALL_IS(call),
                   ARGUMENT_BITS(flags_argument(call) - 1, AT_EMPTY_PATH, AT_EMPTY_PATH));
    /* And this futimens(), which does nothing. */
    if (call == SYS_utimensat)
        filter_add(filter, FAIL_WITH(0), CALL_IS(call), ARGUMENT_IS(1, 0),
                   HIGH_HALF_IS_ZERO(args[1]));
    if (asks)
        filter_add(filter, SECCOMP_RET_USER_NOTIF, CALL_IS(call));
}

static int find(struct question *question, size_t index, bool follow)
{
    const struct call *call = question->call;
    struct file_arguments file = syscall_row(call->number)->files[index];
    struct place *place = &question->places[index];
    const struct shadow *shadow = &question->calls->shadow;
    char name[PATH_MAX], base[PATH_MAX];
    int code = caller_read_path(question->thread, syscall_argument(call, file.path, 0), name);
    if (code || !name[0])
        return code ? code : -ENOENT;
    if (name[0] == '/')
        return shadow_find(shadow, name, follow, place);

    int directory = (int)syscall_argument(call, file.descriptor, AT_FDCWD);
    const char *kept = directory == AT_FDCWD
                           ? whereabouts_get(&question->calls->directories, question->thread)
                           : NULL;
    if (!kept && (code = caller_directory(question->thread, directory, base)))
        return code;
    place->is_diverted = kept;
    AUTO_FREE char *path = alloc_format("%s/%s", kept ? kept : base, name);
    return shadow_find(shadow, path, follow, place);
}

static mode_t new_mode(const struct question *question, long mode)
{
    return (mode_t)mode & (ACCESSPERMS | S_ISVTX) & ~caller_umask(question->thread);
}

/* Whether we have to make a change at `place`, which Landlock would refuse. */
static bool is_ours_to_change(const struct question *question, const struct place *place)
{
    const struct shadow *shadow = &question->calls->shadow;
    return !path_within(place->path, shadow->plan->home) && !shadow_excludes(shadow, place);
}

/* Returns false for an openat2() with rules of its own for the path. */
static bool read_open_arguments(struct question *question, long *mode)
{
    const long *rest = question->rest;
    struct open_how how = {(uint32_t)rest[0], (uint32_t)rest[1]};
    if (question->call->number == SYS_creat)
        how = (struct open_how){O_WRONLY | O_CREAT | O_TRUNC, (uint32_t)rest[0]};
    if (question->call->number == SYS_openat2 &&
        (caller_read(question->thread, rest[0], &how, sizeof how) || how.resolve))
        return false;
    /* A descriptor with O_PATH cannot be passed on, but one for reading serves as well. */
    if (how.flags & O_PATH)
        how.flags &= O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW;
    question->flags = (int)how.flags;
    *mode = (long)how.mode;
    return true;
}

static long answer_open(struct question *question)
{
    struct shadow *shadow = &question->calls->shadow;
    const struct place *place = &question->places[0];
    long mode;
    if (!read_open_arguments(question, &mode))
        return NO_ANSWER;
    int flags = question->flags;
    /* tmpfile() insists on /tmp, but a file without a name may as well lie in the store. */
    if ((flags & O_TMPFILE) == O_TMPFILE) {
        int fd = openat(shadow->plan->store, ".", flags, 0600);
        return fd < 0 ? -errno : fd;
    }
    bool changes = flags & (O_ACCMODE | O_CREAT | O_TRUNC);
    if (!changes && !shadow->is_used)
        return NO_ANSWER;
    bool follow = !(flags & O_NOFOLLOW) && !(flags & O_CREAT && flags & O_EXCL);
    int code = find(question, 0, follow);
    if (code)
        return place->is_diverted ? code : NO_ANSWER;
    mode_t found = place->status.st_mode;
    if (!place->is_diverted &&
        !(changes && (!found || S_ISREG(found)) && is_ours_to_change(question, place)))
        return NO_ANSWER;
    return shadow_open(shadow, place, flags, found ? 0 : new_mode(question, mode));
}

static long answer_symlink(struct question *question)
{
    char content[PATH_MAX];
    int code = caller_read_path(question->thread, question->call->argument[0], content);
    return code ? code : shadow_symlink(&question->calls->shadow, content, &question->places[0]);
}

static long answer_utimensat(struct question *question)
{
    struct timespec times[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
    if (question->rest[0] && caller_read(question->thread, question->rest[0], times, sizeof times))
        return -EFAULT;
    return shadow_utimens(&question->calls->shadow, &question->places[0], times);
}

static long answer_change(struct question *question)
{
    struct shadow *shadow = &question->calls->shadow;
    const struct place *place = &question->places[0], *second = &question->places[1];
    switch (question->call->number) {
    case SYS_truncate:
        return shadow_truncate(shadow, place, question->rest[0]);
    case SYS_unlink:
    case SYS_unlinkat:
        return shadow_unlink(shadow, place, question->flags);
    case SYS_rmdir:
        return shadow_unlink(shadow, place, AT_REMOVEDIR);
    case SYS_rename:
    case SYS_renameat:
    case SYS_renameat2:
        return shadow_rename(shadow, place, second, (unsigned)question->flags);
    case SYS_link:
    case SYS_linkat:
        return shadow_link(shadow, place, second);
    case SYS_symlink:
    case SYS_symlinkat:
        return answer_symlink(question);
    case SYS_mkdir:
    case SYS_mkdirat:
        return shadow_mkdir(shadow, place, new_mode(question, question->rest[0]));
    case SYS_chmod:
    case SYS_fchmodat:
        return shadow_chmod(shadow, place, (mode_t)question->rest[0]);
    case SYS_utimensat:
        return answer_utimensat(question);
    default:
        return -EACCES;
    }
}

static bool follows_link(const struct question *question)
{
    long call = question->call->number;
    if (call == SYS_link || call == SYS_linkat)
        return question->flags & AT_SYMLINK_FOLLOW;
    if (call == SYS_lstat || call == SYS_readlink || call == SYS_readlinkat ||
        call == SYS_lgetxattr || call == SYS_llistxattr)
        return false;
    return syscall_row(call)->files[0].change <= CHANGE_ATTRIBUTES &&
           !(question->flags & AT_SYMLINK_NOFOLLOW);
}

static long answer_named(struct question *question)
{
    const struct syscall_row *row = syscall_row(question->call->number);
    bool changes = row->effect != EFFECT_LOOKS;
    /* Landlock does not guard a file's attributes, nor always its size. */
    bool is_ours = row->files[0].change == CHANGE_ATTRIBUTES ||
                   (row->files[0].change == CHANGE_CONTENT &&
                    question->calls->shadow.plan->request.landlock_abi < LANDLOCK_ABI_TRUNCATE);
    int failure = 0;
    for (size_t i = 0; i < COUNT_OF(row->files) && row->files[i].path; i++) {
        const struct place *place = &question->places[i];
        int code = find(question, i, i == 0 && follows_link(question));
        is_ours |= place->is_diverted || (!code && changes && is_ours_to_change(question, place));
        /* Only a name that the call makes or removes is looked up after both paths. */
        if (!code && !place->status.st_mode && row->files[i].change <= CHANGE_ATTRIBUTES)
            code = -ENOENT;
        failure = failure ? failure : code;
    }
    if (!is_ours)
        return NO_ANSWER;
    bool is_out_of_reach = failure == -EACCES || failure == -EFAULT;
    if (failure)
        return row->files[0].change == CHANGE_ATTRIBUTES && is_out_of_reach ? 0 : failure;
    if (changes)
        return answer_change(question);
    return shadow_look(question->thread, question->call->number, question->rest, question->places);
}

static long answer_chdir(struct question *question)
{
    const struct place *place = &question->places[0];
    int code = find(question, 0, true);
    if (!code && !S_ISDIR(place->status.st_mode))
        code = place->status.st_mode ? -ENOTDIR : -ENOENT;
    if (!code && access(place->actual, X_OK))
        code = -errno;
    if (!code || path_is_kernels(place->path))
        whereabouts_set(&question->calls->directories, question->thread,
                        place->is_diverted && !code ? place->path : NULL);
    return place->is_diverted ? code : NO_ANSWER;
}

static long answer_fchdir(struct question *question)
{
    char path[PATH_MAX];
    if (caller_directory(question->thread, (int)question->call->argument[0], path) == 0)
        whereabouts_set(&question->calls->directories, question->thread, NULL);
    return NO_ANSWER;
}

static long answer_getcwd(struct question *question)
{
    const char *root = question->calls->shadow.root;
    const char *path = whereabouts_get(&question->calls->directories, question->thread);
    char actual[PATH_MAX];
    if (!path && !caller_directory(question->thread, AT_FDCWD, actual) && path_within(actual, root))
        path = actual + strlen(root);
    if (!path)
        return NO_ANSWER;
    size_t size = strlen(path) + 1;
    if (size > (size_t)question->call->argument[1])
        return -ERANGE;
    return caller_write(question->thread, question->call->argument[0], path, size) ? -EFAULT
                                                                                   : (long)size;
}

long path_calls_answer(struct path_calls *calls, pid_t thread, const struct call *call,
                       int *open_flags)
{
    const struct syscall_row *row = syscall_row(call->number);
    bool opens = row->traits & TRAIT_NEW_DESCRIPTOR;
    if (!calls->shadow.is_used && !row->files[0].change && !row->files[1].change)
        return NO_ANSWER;
    struct question question = {
        .calls = calls,
        .thread = thread,
        .call = call,
        .rest = call->argument + MAX(row->files[0].path, row->files[1].path),
        .flags = (int)syscall_argument(call, flags_argument(call->number), 0),
    };
    switch (call->number) {
    case SYS_chdir:
        return answer_chdir(&question);
    case SYS_fchdir:
        return answer_fchdir(&question);
    case SYS_getcwd:
        return answer_getcwd(&question);
    default:
        break;
    }
    long result = opens ? answer_open(&question) : answer_named(&question);
    *open_flags = question.flags;
    return result;
}
