#include "forkserver/agent/waits/waits.h"

#include <linux/limits.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/tasks/alarms.h"
#include "forkserver/agent/tasks/family.h"
#include "forkserver/agent/tasks/futexes.h"
#include "forkserver/agent/tasks/mail.h"
#include "forkserver/agent/tasks/ticker.h"
#include "forkserver/agent/waits/readiness.h"

/* Make the call as it is, but for a time on the made-up clock. With `at_once`, it has no time. */
static long make_with_time(const struct waiting *waiting, call_maker *make, bool at_once)
{
    if (waiting->deadline == NEVER)
        return make(&waiting->call);
    _Alignas(long) uint8_t scratch[WAIT_SCRATCH_SIZE];
    struct call real =
        wait_real_call(&waiting->time, chance_host(), &waiting->call, at_once, (long)scratch);
    long result = make(&real);
    wait_finish(&waiting->time, WORLD, chance_host(), &waiting->call, result);
    return result;
}

/* The other processes are told, and the clock moves by as long as they keep us waiting. */
static long make_blocking(const struct waiting *waiting, call_maker *make)
{
    if (!agent.spawned)
        return make_with_time(waiting, make, false);
    uint64_t since = WORLD->elapsed;
    uint64_t before = chance_real_ns();
    if (waiting->deadline == NEVER)
        family_note_blocking();
    long result = make_with_time(waiting, make, false);
    family_note_running();
    world_pass_blocked(WORLD, since, chance_real_ns() - before);
    return result;
}

/* Whether the process has nothing else to attend to while the call blocks. */
static bool can_block(const struct waiting *waiting)
{
    bool watches_run = ORDERS->lingers && thread_is_worker();
    bool takes_lock = waiting->awaited == AWAITS_FUTEX; /* which may hold a made-up thread id */
    return thread_turns()->alive == 1 && waiting->deadline == NEVER && !watches_run &&
           !takes_lock && !alarms_may_ring() && !turn_self()->held;
}

static long make_unseen(struct waiting *waiting, call_maker *make)
{
    if (thread_turns()->alive == 1)
        return make_blocking(waiting, make);
    ticker_set_interrupting(true);
    long result = make_with_time(waiting, make, false);
    ticker_set_interrupting(false);
    return result == -EINTR && !thread_self()->pending ? SYSCALL_RESTARTS_LATER : result;
}

static bool is_byte_stream(long fd)
{
    int type = 0;
    struct stat status = {0};
    sys(SYS_fstat, fd, &status);
    sys(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return (S_ISFIFO(status.st_mode) || type == SOCK_STREAM) &&
           !(sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

/* The size of a write, and in `rest` the piece of it that begins after `done` bytes. */
static size_t measure_write(const struct call *call, size_t done, struct iovec *rest)
{
    const long *argument = call->argument;
    if (call->number == SYS_write || call->number == SYS_sendto) {
        *rest = (struct iovec){(char *)argument[1] + done, (size_t)argument[2] - done};
        return (size_t)argument[2];
    }
    size_t total = 0;
    struct iovec part;
    for (long i = 0; call->number == SYS_writev && i < MIN(argument[2], UIO_MAXIOV); i++) {
        if (sys_copy(&part, (struct iovec *)argument[1] + i, sizeof part))
            return 0;
        if (done - total < part.iov_len)
            *rest = (struct iovec){(char *)part.iov_base + (done - total),
                                   part.iov_len - (done - total)};
        total += part.iov_len;
    }
    return total;
}

/* A descriptor that is ready takes PIPE_BUF bytes without blocking, and maybe no more. */
static long make_write(struct turn *turn, call_maker *make)
{
    struct waiting *waiting = &turn->waiting;
    struct iovec rest = {0};
    size_t total = measure_write(&waiting->call, waiting->written, &rest);
    if (total <= PIPE_BUF || !is_byte_stream(waiting->call.argument[0]))
        return make(&waiting->call);
    struct call part = waiting->call;
    part.number = part.number == SYS_writev ? SYS_write : part.number;
    waiting->active = true;
    do {
        measure_write(&waiting->call, waiting->written, &rest);
        part.argument[1] = (long)rest.iov_base;
        part.argument[2] = (long)MIN(rest.iov_len, PIPE_BUF);
        long result = make(&part);
        if (result <= 0)
            return result;
        waiting->written += (size_t)result;
    } while (waiting->written < total && readiness_has_come(turn));
    return waiting->written < total ? SYSCALL_WAITS : (long)total;
}

static void tell_time_left(const struct waiting *waiting)
{
    if (waiting->deadline != NEVER)
        wait_cut_short(&waiting->time, chance_host(), &waiting->call,
                       waiting->deadline - MIN(waiting->deadline, chance_now()));
}

static long finish_ready(struct turn *turn, call_maker *make)
{
    struct waiting *waiting = &turn->waiting;
    if (waiting->awaited == AWAITS_FUTEX)
        return futexes_finish(&waiting->call, waiting->active);
    if (waiting->awaited == AWAITS_OUTPUT)
        return make_write(turn, make);
    tell_time_left(waiting);
    return make_with_time(waiting, make, true);
}

static long finish_expired(struct turn *turn, call_maker *make)
{
    const struct waiting *waiting = &turn->waiting;
    turn->expiries++;
    if (waiting->awaited == AWAITS_FUTEX)
        return -ETIMEDOUT;
    if (waiting->call.number == SYS_nanosleep || waiting->call.number == SYS_clock_nanosleep)
        return 0;
    return make_with_time(waiting, make, true);
}

/* Returns SYSCALL_WAITS unless a signal ends the wait. */
static long finish_signalled(struct turn *turn)
{
    const struct waiting *waiting = &turn->waiting;
    struct thread *self = thread_self();
    if (!self->pending && mail_ends_wait(turn, mail_waiting())) {
        long taken = waiting->call.number == SYS_rt_sigtimedwait ? mail_take_wanted(&waiting->call)
                                                                 : -EAGAIN;
        if (taken != -EAGAIN)
            return taken;
        mail_take_under(waiting->mask);
    }
    if (!self->pending)
        return SYSCALL_WAITS;
    if (readiness_restarts(waiting) && self->actions->of[self->pending].flags & SA_RESTART)
        return SYSCALL_RESTART;
    tell_time_left(waiting);
    return -EINTR;
}

static long attempt(struct turn *turn, call_maker *make)
{
    struct waiting *waiting = &turn->waiting;
    long result = readiness_has_come(turn) ? finish_ready(turn, make) : SYSCALL_WAITS;
    if (result == SYSCALL_WAITS)
        result = finish_signalled(turn);
    if (result == SYSCALL_WAITS && waiting->deadline <= chance_now())
        result = finish_expired(turn, make);
    waiting->active = result == SYSCALL_WAITS;
    return result < 0 && !waiting->active && waiting->written ? (long)waiting->written : result;
}

long waits_make(const struct call *call, call_maker *make)
{
    struct turn *turn = turn_self();
    struct waiting *waiting = &turn->waiting;
    if (waiting->active)
        return attempt(turn, make);
    enum awaited awaited = readiness_awaited(call);
    if (awaited == AWAITS_NOTHING)
        return make(call);
    if (thread_self()->pending)
        return SYSCALL_RESTART;

    *waiting = (struct waiting){.awaited = awaited, .deadline = NEVER, .call = *call};
    if (wait_find(&waiting->time, WORLD, chance_host(), call))
        waiting->deadline = chance_now() + waiting->time.ns;
    else if (!wait_is_endless(call))
        return make(call);
    if (awaited == AWAITS_UNSEEN)
        return make_unseen(waiting, make);
    if (can_block(waiting))
        return make_blocking(waiting, make);
    if (awaited == AWAITS_SET)
        descriptors_make_real();
    waiting->mask = readiness_mask(turn);
    return attempt(turn, make);
}

void waits_snapshot(struct turn *turn)
{
    struct waiting *waiting = &turn->waiting;
    *waiting = (struct waiting){.deadline = NEVER, .call = agent_call_of(&turn->registers)};
    const struct call *call = &waiting->call;
    waiting->awaited = readiness_awaited(call);
    if (waiting->awaited != AWAITS_FUTEX && waiting->awaited != AWAITS_SIGNAL)
        return;
    struct world world = ORDERS->world;
    if (world.chance != CHANCE_REAL && wait_find(&waiting->time, &world, chance_host(), call))
        waiting->deadline = world.elapsed + waiting->time.ns;
    else if (!wait_is_endless(call))
        return;
    waiting->mask = readiness_mask(turn);
    waiting->active = !readiness_has_come(turn);
    turn->enters_call = !waiting->active;
}
