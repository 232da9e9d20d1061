#include "forkserver/agent/files/files.h"

#include <asm/ioctls.h>
#include <sys/socket.h>

#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/input.h"
#include "forkserver/agent/files/input_mmap.h"
#include "forkserver/agent/files/journal.h"
#include "forkserver/agent/files/paths.h"
#include "forkserver/agent/files/real_io.h"
#include "forkserver/agent/files/streams.h"
#include "forkserver/agent/files/virtual_io.h"

long files_snapshot(void)
{
    long result = input_snapshot();
    if (result < 0)
        return result;
    memfiles_snapshot();
    input_mmap_snapshot();
    streams_snapshot();
    descriptors_snapshot();
    journal_snapshot();
    return 0;
}

void files_begin_program(void)
{
    input_look();
    memfiles_find_devices();
    descriptors_begin_program();
}

void files_begin_worker(void)
{
    streams_renew();
}

void files_begin_run(struct bytes content)
{
    memfiles_begin_run(content);
    descriptors_begin_run();
}

static void restore_files(void)
{
    journal_reset();
    input_repair(descriptors_hold_input());
}

void files_reset(void)
{
    descriptors_reset();
    restore_files();
}

void files_clean_up(void)
{
    restore_files();
    descriptors_clean_up();
}

/* The descriptor of the first file that the call names, or -1. */
static int descriptor_of(const struct call *call, const struct syscall_row *row)
{
    return (int)syscall_argument(call, row->files[0].descriptor, -1);
}

long files_answer(const struct call *call, const struct syscall_row *row)
{
    if (row->files[0].path)
        return paths_answer(call, row->files[0]);
    if (call->number == SYS_close)
        return descriptors_close(descriptor_of(call, row));
    struct descriptor *descriptor = descriptors_get(descriptor_of(call, row));
    return descriptor && descriptor->kind->answer ? descriptor->kind->answer(descriptor, call)
                                                  : NO_ANSWER;
}

static bool is_request(const struct call *call, long number, int request)
{
    return call->number == number && (int)call->argument[1] == request;
}

static bool duplicates(const struct call *call)
{
    return call->number == SYS_dup || call->number == SYS_dup2 || call->number == SYS_dup3 ||
           is_request(call, SYS_fcntl, F_DUPFD) || is_request(call, SYS_fcntl, F_DUPFD_CLOEXEC);
}

static bool sets_flags(const struct call *call)
{
    return is_request(call, SYS_fcntl, F_SETFD) || is_request(call, SYS_fcntl, F_SETFL) ||
           is_request(call, SYS_ioctl, FIONBIO) || is_request(call, SYS_ioctl, FIOCLEX) ||
           is_request(call, SYS_ioctl, FIONCLEX);
}

static bool can_stay_virtual(const struct call *call, const struct syscall_row *row,
                             enum effect effect)
{
    struct file_arguments file = row->files[0];
    if (row->traits & (TRAIT_MORE_DESCRIPTORS | TRAIT_UNNAMED_FILES) || file.change ||
        duplicates(call))
        return false;
    if (file.path &&
        (effect != EFFECT_LOOKS || !sys_is_empty(syscall_argument(call, file.path, 0))))
        return false;
    if (file.descriptor)
        return descriptors_stand_alone(descriptor_of(call, row), effect);
    return !file.path && effect == EFFECT_FILES; /* it makes a pipe, a socket or the like */
}

/* Whether the call opens a file in a way that cannot change it. */
static bool opens_to_read(const struct call *call, const struct syscall_row *row)
{
    long flags = syscall_argument(call, row->open_flags, O_RDWR);
    if (call->number == SYS_openat2) /* the flags come first in struct open_how */
        sys_copy(&flags, (void *)call->argument[2], sizeof flags);
    return !(flags & (O_ACCMODE | O_CREAT | O_TRUNC));
}

static call_maker *maker_for(const struct call *call, const struct syscall_row *row,
                             enum effect effect)
{
    if (effect == EFFECT_OBJECT) {
        const struct descriptor *descriptor = descriptors_get(descriptor_of(call, row));
        return descriptor && descriptor->own_object ? agent_forward : agent_forward_lasting;
    }
    return effect == EFFECT_LOOKS || effect == EFFECT_FILES ? agent_forward : agent_forward_lasting;
}

/* The fuzzer has to be told beforehand, since the run may be killed in the call. */
static long make_unjournaled(const struct call *call, call_maker *make)
{
    uint8_t suspect = REPORTS->files_suspect;
    uint8_t spoiled = REPORTS->input_spoiled;
    REPORTS->files_suspect = REPORTS->input_spoiled = true;
    long result = make(call);
    if (result < 0 && !agent.spawned) {
        REPORTS->files_suspect = suspect;
        REPORTS->input_spoiled = spoiled;
    }
    return result;
}

/* getaddrinfo() does that, and it makes no file. */
static bool binds_to_netlink(const struct call *call)
{
    sa_family_t family;
    return call->number == SYS_bind &&
           !sys_copy(&family, (void *)call->argument[1], sizeof family) && family == AF_NETLINK;
}

static long make_call(const struct call *call, const struct syscall_row *row, enum effect effect)
{
    call_maker *make = maker_for(call, row, effect);
    if (opens_to_read(call, row) || binds_to_netlink(call))
        return make(call);
    /* openat2 may resolve its path in ways that the journal does not follow. */
    if (row->traits & TRAIT_UNNAMED_FILES || call->number == SYS_openat2)
        return make_unjournaled(call, make);
    return journal_change(call, make);
}

/* A random device has to be known however it is reached. */
static struct descriptor opened_file(const struct call *call, const struct syscall_row *row,
                                     long fd)
{
    struct stat status = {0};
    sys(SYS_fstat, fd, &status);
    struct memfile *device = memfiles_identify(&status);
    bool is_file = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
    if (!device || device->kind != MEMFILE_RANDOM)
        return (struct descriptor){is_file ? &real_file_kind : &stream_kind, .own_object = true};
    return (struct descriptor){virtual_io_kind(device),
                               .flags = (int)syscall_argument(call, row->open_flags, O_RDONLY),
                               .file = device};
}

static struct descriptor new_descriptor(const struct call *call, const struct syscall_row *row,
                                        long fd)
{
    if (row->files[0].path)
        return opened_file(call, row, fd);
    if (!duplicates(call))
        return (struct descriptor){&stream_kind, .own_object = true};
    const struct descriptor *source = descriptors_get(descriptor_of(call, row));
    return source ? *source : (struct descriptor){&stream_kind};
}

static void add_pair(long address)
{
    int ends[2];
    if (sys_copy(ends, (void *)address, sizeof ends))
        return;
    descriptors_add_pair(ends, (struct descriptor){&stream_kind, .own_object = true});
    sys_give(address, ends, sizeof ends);
}

/* Tell the table what a successful call did. Returns the result that the target is to get. */
static long note_descriptors(const struct call *call, const struct syscall_row *row, long result)
{
    if (row->traits & TRAIT_NEW_DESCRIPTOR || duplicates(call))
        return descriptors_add(result, new_descriptor(call, row, result));
    if (row->pair)
        add_pair(syscall_argument(call, row->pair, 0));
    else if (sets_flags(call))
        descriptors_note_flags(descriptor_of(call, row));
    else if (call->number == SYS_recvmsg || call->number == SYS_recvmmsg) /* may bring some */
        descriptors_distrust();
    return result;
}

/* Put real ids in a path under /proc. Returns whether the call opens a file there for writing,
 * which may change anything about the process. The names that threads give each other are dropped.
 */
static bool translate_path(struct call *call, const struct syscall_row *row,
                           char path[IDENTITY_PATH_SIZE])
{
    uint8_t place = row->files[0].path;
    if (!place || !identity_real_path(&call->argument[place - 1], path))
        return false;
    size_t length = strlen(path);
    bool names_thread = sys_after(path + length - strlen("/comm"), "/comm");
    if (names_thread && !opens_to_read(call, row))
        memcpy(path, "/dev/null", sizeof "/dev/null");
    return row->traits & TRAIT_NEW_DESCRIPTOR && !opens_to_read(call, row) && !names_thread &&
           !sys_after(path, "/proc/self/fd/");
}

long files_forward(const struct call *given)
{
    if (given->number == SYS_close_range)
        return descriptors_close_range(given);
    const struct syscall_row *row = syscall_row(given->number);
    enum effect effect = syscall_effect(given);
    if (!can_stay_virtual(given, row, effect))
        descriptors_make_real();
    struct call call = *given;
    char path[IDENTITY_PATH_SIZE];
    bool changes_process = translate_path(&call, row, path);
    long result = changes_process ? agent_forward_lasting(&call) : make_call(&call, row, effect);
    return result < 0 ? result : note_descriptors(&call, row, result);
}
