#include "forkserver/agent/waits/waits.h"

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/tasks/alarms.h"
#include "forkserver/agent/tasks/family.h"
#include "forkserver/agent/tasks/futexes.h"
#include "forkserver/agent/tasks/mail.h"
#include "forkserver/agent/tasks/ticker.h"
#include "forkserver/agent/waits/readiness.h"
#include "forkserver/agent/waits/transfers.h"
#include "util/clock.h"

/* Make the call as it is, but for a time on the made-up clock. With `at_once`, it has no time. */
static long make_with_time(const struct waiting *waiting, call_maker *make, bool at_once)
{
    if (!waiting->has_time)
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
    bool is_futex = waiting->awaited == AWAITS_FUTEX; /* which may hold a made-up thread id */
    if (waiting->awaited == AWAITS_UNSEEN)
        return thread_turns()->alive == 1;
    return thread_turns()->alive == 1 && waiting->deadline == NEVER && !watches_run && !is_futex &&
           !alarms_may_ring() && !turn_self()->held;
}

/* Two ends that both gave up after a moment would never meet. So the reader does not wait here, but
 * when it reads. */
static long open_named_pipe(struct call call, call_maker *make)
{
    long *flags = &call.argument[syscall_row(call.number)->open_flags - 1];
    *flags |= O_NONBLOCK;
    long fd = make(&call);
    if (fd >= 0)
        sys(SYS_fcntl, fd, F_SETFL, *flags & ~O_NONBLOCK);
    return fd == -ENXIO ? -EINTR : fd;
}

static long make_unseen(struct waiting *waiting, call_maker *make)
{
    bool opens = syscall_row(waiting->call.number)->open_flags;
    ticker_set_interrupting(true);
    long result =
        opens ? open_named_pipe(waiting->call, make) : make_with_time(waiting, make, false);
    ticker_set_interrupting(false);
    if (result != -EINTR)
        return result;
    world_work(WORLD, TICK_NS);
    return SYSCALL_WAITS;
}

static void tell_time_left(const struct waiting *waiting)
{
    if (waiting->has_time)
        wait_cut_short(&waiting->time, chance_host(), &waiting->call,
                       clock_left(waiting->deadline, chance_now()));
}

static long finish_ready(struct turn *turn, call_maker *make)
{
    struct waiting *waiting = &turn->waiting;
    if (waiting->awaited == AWAITS_FUTEX)
        return futexes_finish(&waiting->call, waiting->active);
    if (waiting->awaited == AWAITS_UNSEEN)
        return make_unseen(waiting, make);
    tell_time_left(waiting);
    return make_with_time(waiting, make, true);
}

static long finish_expired(struct turn *turn, call_maker *make)
{
    const struct waiting *waiting = &turn->waiting;
    turn->expiries++;
    turn->longest_ns = MAX(turn->longest_ns, waiting->time.ns);
    if (waiting->awaited == AWAITS_FUTEX)
        return -ETIMEDOUT;
    if (!waiting->has_time) /* but its socket has */
        return -EAGAIN;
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
    long result = SYSCALL_WAITS;
    if (transfers_go_in_parts(waiting))
        result = transfers_attempt(waiting, make);
    else if (readiness_has_come(turn))
        result = finish_ready(turn, make);
    if (result == SYSCALL_WAITS && !waiting->active && !waiting->has_time) {
        uint64_t ns = transfers_time_limit(waiting);
        waiting->deadline = ns ? chance_now() + ns : NEVER;
    }
    if (result == SYSCALL_WAITS)
        result = finish_signalled(turn);
    if (result == SYSCALL_WAITS && waiting->deadline <= chance_now())
        result = finish_expired(turn, make);
    waiting->active = result == SYSCALL_WAITS;
    return result < 0 && !waiting->active && waiting->done ? (long)waiting->done : result;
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
    waiting->has_time = wait_find(&waiting->time, WORLD, chance_host(), call);
    if (waiting->has_time)
        waiting->deadline = chance_now() + waiting->time.ns;
    else if (!wait_is_endless(call))
        return call->number == SYS_rt_sigtimedwait ? mail_take_wanted(call) : make(call);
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
    waiting->has_time =
        world.chance != CHANCE_REAL && wait_find(&waiting->time, &world, chance_host(), call);
    if (waiting->has_time)
        waiting->deadline = world.elapsed + waiting->time.ns;
    else if (!wait_is_endless(call))
        return;
    waiting->mask = readiness_mask(turn);
    waiting->active = !readiness_has_come(turn);
    turn->enters_call = !waiting->active;
}
