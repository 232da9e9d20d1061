#include "forkserver/common/wait.h"

#include <errno.h>
#include <linux/futex.h>

#include "util/clock.h"

/* A timer's clock cannot be seen in the call that sets it, but a date is far above any uptime. */
#define LEAST_DATE      100000000
#define LONGEST_SECONDS UINT32_MAX
#define RELATIVE        (-1)

static bool futex_waits(const struct call *call)
{
    int operation = (int)call->argument[1] & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ||
           operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2 ||
           operation == FUTEX_WAIT_REQUEUE_PI;
}

bool wait_may_block(const struct call *call)
{
    switch (call->number) {
    case SYS_futex:
        return futex_waits(call);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
        return true;
    default:
        return syscall_row(call->number)->timeout.place;
    }
}

/* Whether the call's time is a point on a clock. */
static bool is_absolute(const struct call *call)
{
    switch (call->number) {
    case SYS_clock_nanosleep:
    case SYS_timer_settime:
    case SYS_timerfd_settime:
        return call->argument[1] & TIMER_ABSTIME;
    case SYS_futex:
        return ((int)call->argument[1] & FUTEX_CMD_MASK) != FUTEX_WAIT;
    default:
        return syscall_row(call->number)->timeout.form == TIMEOUT_DEADLINE;
    }
}

static bool only_sleeps(const struct call *call)
{
    switch (call->number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return true;
    case SYS_poll:
        return !(unsigned)call->argument[1];
    case SYS_select:
        return !(int)call->argument[0];
    case SYS_pselect6: /* which is how a C library may make select(), without a signal mask */
        return !(int)call->argument[0] && !call->argument[5];
    default:
        return false;
    }
}

/* Read the time into wait->timer.it_value. Returns false if there is none, or it is not valid. */
static bool read_time(struct wait *wait, const struct world_host *host, long argument)
{
    struct timespec *time = &wait->timer.it_value;
    if (wait->form == TIMEOUT_MILLISECONDS) {
        *time = clock_timespec((uint64_t)MAX((int)argument, 0) * NS_PER_MS);
    } else if (wait->form == TIMEOUT_TIMER) {
        if (!host->read(host, argument, &wait->timer, sizeof wait->timer))
            return false;
    } else if (!argument || !host->read(host, argument, time, sizeof *time)) {
        return false;
    }
    if (time->tv_sec < 0 || time->tv_nsec < 0)
        return false;
    time->tv_sec = MIN(time->tv_sec, LONGEST_SECONDS);
    if (wait->form == TIMEOUT_MICROSECONDS) /* where a second or more is allowed */
        *time = clock_timespec(clock_to_ns((struct timespec){time->tv_sec}) +
                               (uint64_t)MIN(time->tv_nsec, UINT32_MAX) * 1000);
    return (uint64_t)time->tv_nsec < NS_PER_SECOND && (time->tv_sec || time->tv_nsec);
}

static int clock_of(struct timespec point)
{
    return point.tv_sec >= LEAST_DATE ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

bool wait_is_endless(const struct call *call)
{
    struct timeout_argument timeout = syscall_row(call->number)->timeout;
    long time = syscall_argument(call, timeout.place, 0);
    if (timeout.place && timeout.form == TIMEOUT_MILLISECONDS)
        return (int)time < 0;
    return !time && call->number != SYS_nanosleep && call->number != SYS_clock_nanosleep;
}

bool wait_real_limit(const struct world_host *host, const struct call *call, uint64_t *ns)
{
    struct timeout_argument timeout = syscall_row(call->number)->timeout;
    struct wait wait = {.form = timeout.form};
    if (!timeout.place || !read_time(&wait, host, syscall_argument(call, timeout.place, 0)))
        return false;
    *ns = clock_to_ns(wait.timer.it_value);
    if (is_absolute(call))
        *ns -= MIN(*ns, host->real_ns(host, clock_of(wait.timer.it_value)));
    return true;
}

bool wait_find(struct wait *wait, struct world *world, const struct world_host *host,
               const struct call *call)
{
    struct timeout_argument timeout = syscall_row(call->number)->timeout;
    if (!timeout.place || !wait_may_block(call))
        return false;
    *wait = (struct wait){.since = world->elapsed,
                          .only_sleeps = only_sleeps(call),
                          .sets_timer = timeout.form == TIMEOUT_TIMER,
                          .place = timeout.place,
                          .form = timeout.form,
                          .clock = RELATIVE};
    if (!read_time(wait, host, syscall_argument(call, wait->place, 0)))
        return false;
    world->has_timers |= wait->sets_timer;
    wait->ns = clock_to_ns(wait->timer.it_value);
    if (is_absolute(call)) {
        wait->clock = clock_of(wait->timer.it_value);
        world->read_date |= wait->clock == CLOCK_REALTIME;
        uint64_t now = world->chance == CHANCE_REAL ? host->real_ns(host, wait->clock)
                                                    : world_now(world, wait->clock);
        wait->ns -= MIN(wait->ns, now);
    }
    return true;
}

struct call wait_real_call(const struct wait *wait, const struct world_host *host,
                           const struct call *call, bool skip, long scratch)
{
    struct call real = *call;
    if (!skip && wait->clock == RELATIVE)
        return real;
    struct itimerspec timer = {wait->timer.it_interval};
    if (!skip)
        timer.it_value = clock_timespec(host->real_ns(host, wait->clock) + wait->ns);
    if (wait->sets_timer)
        host->write(host, scratch, &timer, sizeof timer);
    else
        host->write(host, scratch, &timer.it_value, sizeof timer.it_value);
    real.argument[wait->place - 1] = wait->form == TIMEOUT_MILLISECONDS ? 0 : scratch;
    return real;
}

void wait_cut_short(const struct wait *wait, const struct world_host *host, const struct call *call,
                    uint64_t left_ns)
{
    struct timespec left = clock_timespec(left_ns);
    struct timeval left_for_select = clock_timeval(left_ns);
    const long *argument = call->argument;
    if (call->number == SYS_nanosleep && argument[1])
        host->write(host, argument[1], &left, sizeof left);
    else if (call->number == SYS_clock_nanosleep && argument[3] && wait->clock == RELATIVE)
        host->write(host, argument[3], &left, sizeof left);
    else if (call->number == SYS_pselect6 || call->number == SYS_ppoll)
        host->write(host, argument[wait->place - 1], &left, sizeof left);
    else if (call->number == SYS_select)
        host->write(host, argument[4], &left_for_select, sizeof left_for_select);
}

static bool ran_out(const struct call *call, long result)
{
    switch (call->number) {
    case SYS_rt_sigtimedwait:
    case SYS_semtimedop:
        return result == -EAGAIN;
    case SYS_futex:
        return result == -ETIMEDOUT;
    default:
        return syscall_row(call->number)->timeout.form == TIMEOUT_DEADLINE ? result == -ETIMEDOUT
                                                                           : result == 0;
    }
}

bool wait_finish(const struct wait *wait, struct world *world, const struct world_host *host,
                 const struct call *call, long result)
{
    if (wait->sets_timer || !ran_out(call, result))
        return false;
    world_pass(world, wait->since, wait->ns);
    /* These tell how much time is left. */
    if (call->number == SYS_select || call->number == SYS_pselect6 || call->number == SYS_ppoll)
        host->write(host, syscall_argument(call, wait->place, 0), &(struct timespec){0},
                    sizeof(struct timespec));
    return true;
}
