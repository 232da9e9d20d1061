#include "forkserver/agent/tasks/alarms.h"

#include "forkserver/agent/base/chance.h"
#include "util/clock.h"

#define ALARM_LIMIT 64
#define LEAST_NS    1000 /* less would stop an interval timer */

static struct alarm {
    enum alarm_kind kind;
    int id;
    uint64_t due; /* by chance_now() */
    unsigned rings;
} alarms[ALARM_LIMIT] PLACED(large);
static size_t count;
static bool overflowed;
static uint64_t skipped; /* REPORTS->slept_ns, when they were last told */

/* All zero for one that is stopped or gone. */
static struct itimerspec read_alarm(const struct alarm *alarm)
{
    struct itimerspec timer = {0};
    if (alarm->kind == ALARM_INTERVAL) {
        struct itimerval value = {0};
        sys(SYS_getitimer, ITIMER_REAL, &value);
        TIMEVAL_TO_TIMESPEC(&value.it_interval, &timer.it_interval);
        TIMEVAL_TO_TIMESPEC(&value.it_value, &timer.it_value);
    } else {
        sys(alarm->kind == ALARM_POSIX ? SYS_timer_gettime : SYS_timerfd_gettime, alarm->id,
            &timer);
    }
    return timer;
}

static void write_alarm(const struct alarm *alarm, struct itimerspec timer)
{
    if (alarm->kind == ALARM_INTERVAL) {
        struct itimerval value = {clock_timeval(clock_to_ns(timer.it_interval)),
                                  clock_timeval(clock_to_ns(timer.it_value))};
        sys(SYS_setitimer, ITIMER_REAL, &value, 0);
    } else {
        sys(alarm->kind == ALARM_POSIX ? SYS_timer_settime : SYS_timerfd_settime, alarm->id, 0,
            &timer, 0);
    }
}

void alarms_forget(void)
{
    count = 0;
    overflowed = false;
}

void alarms_note(enum alarm_kind kind, int id, uint64_t ns)
{
    if (thread_borrows_memory())
        return;
    if (!count)
        skipped = REPORTS->slept_ns;
    struct alarm *alarm = alarms;
    while (alarm < alarms + count && (alarm->kind != kind || alarm->id != id))
        alarm++;
    overflowed |= alarm == alarms + ALARM_LIMIT;
    if (overflowed || (alarm == alarms + count && !ns))
        return;
    if (alarm == alarms + count)
        alarms[count++] = (struct alarm){kind, id};
    alarm->due = ns ? chance_now() + ns : NEVER;
}

void alarms_adopt(enum alarm_kind kind, int id)
{
    alarms_note(kind, id, clock_to_ns(read_alarm(&(struct alarm){kind, id}).it_value));
}

bool alarms_may_ring(void)
{
    for (size_t i = 0; i < count; i++)
        if (alarms[i].due != NEVER)
            return !thread_borrows_memory();
    return overflowed;
}

/* Setting a timerfd would make it forget that it has rung. */
static bool is_unheard(const struct alarm *alarm)
{
    return alarm->kind == ALARM_DESCRIPTOR && sys_poll(alarm->id, POLLIN);
}

/* Returns whether it is about to ring. */
static bool look_at(struct alarm *alarm, bool hastens, struct outlook *outlook)
{
    struct itimerspec timer = read_alarm(alarm);
    uint64_t left = clock_to_ns(timer.it_value);
    if (!left || is_unheard(alarm))
        return false;
    uint64_t now = chance_now();
    if (hastens) {
        alarm->rings += alarm->due <= now;
        left = MAX(MIN(left, clock_left(alarm->due, now)), LEAST_NS);
        timer.it_value = clock_timespec(left);
        write_alarm(alarm, timer);
    }
    if (left <= LEAST_NS)
        return true;
    /* It has rung and begun again, if it has more time left than it should. */
    uint64_t interval = clock_to_ns(timer.it_interval);
    while (interval && alarm->due < now + left - MIN(left, LEAST_NS))
        alarm->due = MAX(alarm->due + interval, now + left - MIN(left, interval));
    outlook->deadline = MIN(outlook->deadline, MAX(alarm->due, now + LEAST_NS));
    outlook->goes_on |=
        alarm->rings < PERIODIC_EXPIRIES && REPORTS->slept_ns + left <= ORDERS->sleep_limit_ns;
    return false;
}

bool alarms_look(struct outlook *outlook)
{
    if (!alarms_may_ring())
        return false;
    bool hastens = skipped != REPORTS->slept_ns;
    skipped = REPORTS->slept_ns;
    bool rings_now = overflowed; /* as far as we know */
    for (size_t i = 0; i < count; i++)
        rings_now |= alarms[i].due != NEVER && look_at(&alarms[i], hastens, outlook);
    return rings_now;
}
