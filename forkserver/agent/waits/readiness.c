#include "forkserver/agent/waits/readiness.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/tasks/futexes.h"

#define SELECT_LIMIT 8192 /* descriptors */

static enum awaited on_descriptor(const struct call *call, enum awaited awaited, long flags)
{
    const struct descriptor *descriptor = descriptors_get((int)call->argument[0]);
    bool is_file = descriptor && !descriptor->kind->may_block;
    return is_file || flags & MSG_DONTWAIT ? AWAITS_NOTHING : awaited;
}

/* A named pipe opens only once its other end does. */
static enum awaited on_opening(int directory, long path, long flags)
{
    struct stat status = {0};
    if (thread_turns()->alive == 1 || flags & O_NONBLOCK)
        return AWAITS_NOTHING;
    sys(SYS_newfstatat, directory, path, &status, 0);
    return S_ISFIFO(status.st_mode) ? AWAITS_UNSEEN : AWAITS_NOTHING;
}

enum awaited readiness_awaited(const struct call *call)
{
    const long *argument = call->argument;
    switch (call->number) {
    case SYS_futex:
        return wait_may_block(call) ? AWAITS_FUTEX : AWAITS_NOTHING;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return AWAITS_SIGNAL;
    case SYS_wait4:
        return argument[2] & WNOHANG ? AWAITS_NOTHING : AWAITS_CHILD;
    case SYS_waitid:
        return argument[3] & WNOHANG ? AWAITS_NOTHING : AWAITS_CHILD;
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return on_descriptor(call, AWAITS_INPUT, 0);
    case SYS_recvfrom:
    case SYS_recvmmsg:
        return on_descriptor(call, AWAITS_INPUT, argument[3]);
    case SYS_recvmsg:
        return on_descriptor(call, AWAITS_INPUT, argument[2]);
    case SYS_write:
    case SYS_writev:
        return on_descriptor(call, AWAITS_OUTPUT, 0);
    case SYS_sendto:
    case SYS_sendmmsg:
        return on_descriptor(call, AWAITS_OUTPUT, argument[3]);
    case SYS_sendmsg:
        return on_descriptor(call, AWAITS_OUTPUT, argument[2]);
    case SYS_poll:
    case SYS_ppoll:
        return (unsigned)argument[1] ? AWAITS_SET : AWAITS_SIGNAL;
    case SYS_select:
    case SYS_pselect6:
        if ((unsigned)argument[0] > SELECT_LIMIT)
            return AWAITS_UNSEEN;
        return (int)argument[0] ? AWAITS_SET : AWAITS_SIGNAL;
    case SYS_open:
        return on_opening(AT_FDCWD, argument[0], argument[1]);
    case SYS_openat:
        return on_opening((int)argument[0], argument[1], argument[2]);
    case SYS_fcntl:
        return (int)argument[1] == F_SETLKW || (int)argument[1] == F_OFD_SETLKW ? AWAITS_UNSEEN
                                                                                : AWAITS_NOTHING;
    case SYS_flock:
    case SYS_connect:
    case SYS_splice:
    case SYS_vmsplice:
    case SYS_tee:
    case SYS_sendfile:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_msgsnd:
    case SYS_msgrcv:
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
    case SYS_futex_wait:
    case SYS_futex_waitv:
        return AWAITS_UNSEEN;
    default:
        return AWAITS_NOTHING;
    }
}

/* The address of the signal mask that a call waits under, or 0. */
static long own_mask_of(const struct call *call)
{
    long address = 0;
    switch (call->number) {
    case SYS_rt_sigsuspend:
        return call->argument[0];
    case SYS_ppoll:
        return call->argument[3];
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return call->argument[4];
    case SYS_pselect6:
        if (call->argument[5])
            sys_copy(&address, (void *)call->argument[5], sizeof address);
        return address;
    default:
        return 0;
    }
}

uint64_t readiness_mask(const struct turn *turn)
{
    const struct call *call = &turn->waiting.call;
    uint64_t mask = turn->mask;
    uint64_t wanted = 0;
    long own = own_mask_of(call);
    if (own)
        sys_copy(&mask, (void *)own, sizeof mask);
    if (call->number == SYS_rt_sigtimedwait)
        sys_copy(&wanted, (void *)call->argument[0], sizeof wanted);
    return mask & ~wanted;
}

static bool descriptor_is_ready(const struct waiting *waiting, short events)
{
    const struct call *call = &waiting->call;
    int fd = (int)call->argument[0];
    if (fd < 0 || sys_poll(fd, events))
        return true;
    if (waiting->active || syscall_row(call->number)->timeout.place)
        return false;
    /* The call may fail at once, or have nothing to do. */
    long flags = sys(SYS_fcntl, fd, F_GETFL);
    bool wrong_way = (flags & O_ACCMODE) == O_WRONLY;
    bool is_empty = call->number == SYS_read && !call->argument[2];
    return flags & O_NONBLOCK || wrong_way || is_empty;
}

static bool set_is_ready(const struct call *call)
{
    if (call->number == SYS_poll || call->number == SYS_ppoll)
        return sys(SYS_poll, call->argument[0], call->argument[1], 0) != 0;
    uint64_t copies[3][SELECT_LIMIT / 64];
    uint64_t *sets[3] = {0};
    size_t size = ROUND_UP((unsigned)call->argument[0], 64) / 8;
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        if (!call->argument[1 + i])
            continue;
        sets[i] = copies[i];
        if (sys_copy(sets[i], (void *)call->argument[1 + i], size))
            return true;
    }
    return sys(SYS_select, call->argument[0], sets[0], sets[1], sets[2], &(struct timeval){0}) != 0;
}

static bool child_is_ready(const struct call *call)
{
    const long *argument = call->argument;
    long kind = argument[0], id = argument[1], options = argument[3];
    if (call->number == SYS_wait4) {
        int pid = (int)argument[0];
        kind = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;
        id = pid < 0 ? -(long)pid : pid;
        options = argument[2] | WEXITED;
    }
    siginfo_t info = {0};
    return sys(SYS_waitid, kind, id, &info, options | WNOHANG | WNOWAIT, 0) < 0 || info.si_pid;
}

bool readiness_has_come(const struct turn *turn)
{
    const struct waiting *waiting = &turn->waiting;
    switch (waiting->awaited) {
    case AWAITS_FUTEX:
        return futexes_are_ready(turn);
    case AWAITS_CHILD:
        return child_is_ready(&waiting->call);
    case AWAITS_INPUT:
        return descriptor_is_ready(waiting, POLLIN);
    case AWAITS_OUTPUT:
        return descriptor_is_ready(waiting, POLLOUT);
    case AWAITS_SET:
        return set_is_ready(&waiting->call);
    case AWAITS_UNSEEN:
        return true;
    default:
        return false;
    }
}

static bool awaits_input(const struct turn *turn)
{
    const struct waiting *waiting = &turn->waiting;
    return turn->alive && waiting->active && waiting->awaited == AWAITS_INPUT &&
           (int)waiting->call.argument[0] >= 0;
}

static void make_round(struct readiness_round *round, const struct turns *turns)
{
    round->count = MIN(turns->count, COUNT_OF(round->inputs));
    for (size_t i = 0; i < round->count; i++) {
        const struct turn *turn = &turns->items[i];
        int fd = awaits_input(turn) ? (int)turn->waiting.call.argument[0] : -1;
        round->inputs[i] = (struct pollfd){fd, POLLIN};
    }
    round->has_failed = sys(SYS_poll, round->inputs, round->count, 0) < 0;
}

bool readiness_has_come_in(struct readiness_round *round, const struct turn *turn)
{
    if (!awaits_input(turn))
        return readiness_has_come(turn);
    const struct turns *turns = thread_turns();
    if (!round->count)
        make_round(round, turns);
    size_t index = (size_t)(turn - turns->items);
    return index >= round->count || round->has_failed ? readiness_has_come(turn)
                                                      : round->inputs[index].revents != 0;
}

bool readiness_restarts(const struct waiting *waiting)
{
    if (waiting->awaited == AWAITS_FUTEX)
        return waiting->deadline == NEVER;
    return waiting->awaited != AWAITS_SIGNAL && !syscall_row(waiting->call.number)->timeout.place;
}
