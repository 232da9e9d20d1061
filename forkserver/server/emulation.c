#include "forkserver/server/emulation.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/common/abi.h"
#include "forkserver/server/deadlines.h"
#include "forkserver/server/remote.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define BELOW_RED_ZONE 256

/* The results by which the kernel tells itself to restart a call. */
#define FIRST_RESTART 512
#define LAST_RESTART  516

static pid_t tid_of(const struct world_host *host)
{
    return ((const struct emulated_memory *)host)->tid;
}

static bool read_memory(const struct world_host *host, long address, void *out, size_t size)
{
    return tracee_read(tid_of(host), (uint64_t)address, out, size);
}

static bool write_memory(const struct world_host *host, long address, const void *data, size_t size)
{
    return tracee_write(tid_of(host), (uint64_t)address, data, size);
}

static uint64_t real_ns(const struct world_host *host, int clock)
{
    (void)host;
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return clock_to_ns(now);
}

static long make_call(const struct guest *guest, const struct call *call)
{
    return remote_call(tid_of(guest->memory), call);
}

static uint64_t inode_of(const struct network *network, int fd)
{
    struct stat status = tracee_descriptor(tid_of(network->guest.memory), fd);
    return fd >= 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static long create(const struct network *network, struct socket *socket, int flags)
{
    const struct emulation *emulation = (const struct emulation *)network;
    int ends[2];
    if (socketpair(AF_UNIX, socket_pair_type(socket) | SOCK_CLOEXEC | flags, 0, ends))
        return -errno;
    AUTO_CLOSE int theirs = ends[0];
    struct stat status = {0};
    fstat(theirs, &status);
    socket->inode = status.st_ino;
    socket->peer = ends[1];
    return remote_give(emulation->memory.tid, emulation->door, theirs, flags & SOCK_CLOEXEC);
}

static bool release(const struct network *network, struct socket *socket)
{
    struct pollfd peer = {socket->peer};
    bool unused = network->sockets->real ? !socket->bound : poll(&peer, 1, 0) > 0;
    if (!unused || socket->accepted)
        return false;
    file_cleanup(&socket->peer);
    return true;
}

void emulation_begin(struct emulation *emulation, const struct launch *launch, bool real)
{
    *emulation = (struct emulation){
        .network = {{&emulation->memory.host, .call = make_call},
                    &emulation->sockets,
                    inode_of,
                    create,
                    release},
        .sockets = {.real = real},
        .memory = {{read_memory, write_memory, real_ns}},
        .door = launch->door,
        .is_confined = launch->confinement != CONFINEMENT_NONE,
    };
    for (size_t i = 0; i < SOCKET_LIMIT; i++)
        emulation->files[i] = -1;
    array_push(&emulation->threads, (struct emulated_thread){launch->pid});
    privileges_init(&emulation->threads.items->privileges, geteuid(), getegid());
}

void emulation_end(struct emulation *emulation)
{
    each_socket (socket, &emulation->sockets)
        file_cleanup(&socket->peer);
    for (size_t i = 0; i < SOCKET_LIMIT; i++)
        file_cleanup(&emulation->files[i]);
    array_free(&emulation->threads);
}

struct emulated_thread *emulation_thread(const struct emulation *emulation, pid_t tid)
{
    array_each (thread, &emulation->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

void emulation_adopt(struct emulation *emulation, pid_t parent, pid_t child)
{
    const struct emulated_thread *creator = emulation_thread(emulation, parent);
    struct emulated_thread thread = {child};
    if (creator)
        thread.privileges = creator->privileges;
    array_push(&emulation->threads, thread);
}

void emulation_forget(struct emulation *emulation, pid_t tid)
{
    struct emulated_thread *thread = emulation_thread(emulation, tid);
    if (thread)
        *thread = emulation->threads.items[--emulation->threads.count];
}

/* Daemons close every descriptor. To them, the door is none. */
static bool begin_at_door(const struct call *call, struct guest_step *step)
{
    *step = (struct guest_step){*call, {NO_CALL}};
    if (call->number != SYS_close_range) {
        uint8_t place = syscall_row(call->number)->files[0].descriptor;
        return (int)syscall_argument(call, place, -1) == DOOR_FD;
    }
    unsigned first = (unsigned)call->argument[0], last = (unsigned)call->argument[1];
    if (first < DOOR_FD)
        step->first = (struct call){call->number, {first, DOOR_FD - 1, call->argument[2]}};
    return first <= DOOR_FD && last >= DOOR_FD;
}

static long finish_at_door(pid_t tid, const struct guest_step *step, long result)
{
    if (step->asked.number != SYS_close_range)
        return -EBADF;
    struct call rest = step->asked;
    rest.argument[0] = DOOR_FD + 1;
    return result || rest.argument[1] == DOOR_FD ? result : remote_call(tid, &rest);
}

static void enter(struct emulation *emulation, struct emulated_thread *thread)
{
    const struct network *network = &emulation->network;
    const struct call *call = &thread->call;
    struct guest_step *step = &thread->step;
    thread->is_in_call = true;
    thread->deadline = deadlines_find(network->guest.memory, call, &emulation->timer);
    if (begin_at_door(call, step))
        thread->rules = RULES_DOOR;
    else if (network_begin(network, call, step))
        thread->rules = RULES_NETWORK;
    else if (emulation->is_confined &&
             privileges_begin(&thread->privileges, &network->guest, call, step))
        thread->rules = RULES_PRIVILEGES;
    else
        return;
    /* A seccomp filter would see a call that is only skipped, and refuse it. */
    tracee_replace_call(thread->tid,
                        step->first.number == NO_CALL ? &(struct call){SYS_getpid} : &step->first);
}

/* While the thread is at hand, get what a client needs to reach its real socket. */
static void prepare_client(struct emulation *emulation, pid_t tid, size_t index)
{
    struct socket *socket = &emulation->sockets.items[index];
    const struct address *address = &socket->local;
    if (!socket->bound || socket->peer >= 0)
        return;
    long client = remote_socket(tid, emulation->door, address->any.sa_family, socket->type);
    socket->peer = (int)MAX(client, -1);
    const char *name = address->local.sun_path;
    if (address->any.sa_family == AF_UNIX && name[0]) {
        AUTO_FREE char *path =
            alloc_format("/proc/%d/%s/%s", tid, name[0] == '/' ? "root" : "cwd", name);
        emulation->files[index] = open(path, O_PATH | O_CLOEXEC);
    }
}

static long finish(struct emulation *emulation, struct emulated_thread *thread, long result)
{
    const struct guest_step *step = &thread->step;
    if (step->first.number == NO_CALL)
        result = 0;
    if (thread->rules == RULES_DOOR)
        return finish_at_door(thread->tid, step, result);
    if (thread->rules == RULES_PRIVILEGES)
        return privileges_finish(&thread->privileges, &emulation->network.guest, step, result);
    result = network_finish(&emulation->network, step, result);
    if (emulation->sockets.real && step->asked.number != SYS_socket)
        prepare_client(emulation, thread->tid, step->socket);
    return result;
}

static void leave(struct emulation *emulation, struct emulated_thread *thread)
{
    const struct call *call = &thread->call;
    if (!thread->rules && !thread->reenters)
        return;
    long result = (long)tracee_registers(thread->tid).rax;
    if (!result && (call->number == SYS_execve || call->number == SYS_execveat))
        return;
    if (thread->rules) {
        result = finish(emulation, thread, result);
        tracee_replace_call(thread->tid, call);
    }
    struct user_regs_struct registers = tracee_registers(thread->tid);
    registers.rax = (unsigned long long)result;
    bool interrupted = result == -EINTR || (result <= -FIRST_RESTART && result >= -LAST_RESTART);
    if (thread->reenters && interrupted) {
        registers.rip -= SYSCALL_SIZE;
        registers.rax = (unsigned long long)call->number;
    }
    ptrace(PTRACE_SETREGS, thread->tid, 0, &registers);
}

const struct emulated_thread *emulation_resume(struct emulation *emulation, pid_t tid)
{
    struct emulated_thread *thread = emulation_thread(emulation, tid);
    struct __ptrace_syscall_info info = {0};
    if (!thread || ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) < 0 ||
        info.op == PTRACE_SYSCALL_INFO_NONE || info.arch != AUDIT_ARCH_X86_64)
        return NULL;
    emulation->memory.tid = tid;
    emulation->network.guest.scratch = (long)info.stack_pointer - BELOW_RED_ZONE;
    if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
        leave(emulation, thread);
        thread->is_in_call = thread->reenters = false;
        thread->rules = RULES_NONE;
        return NULL;
    }
    thread->call.number = (long)info.entry.nr;
    memcpy(thread->call.argument, info.entry.args, sizeof thread->call.argument);
    enter(emulation, thread);
    return thread;
}
