#include "forkserver/agent/tasks/timers.h"

#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/tasks/signals.h"
#include "util/clock.h"

#define ID_LIMIT 32

static struct itimerval intervals[ITIMER_PROF + 1];
static struct timer {
    bool exists;
    int clock;
    struct sigevent event;
    struct itimerspec left;
} timers[ID_LIMIT] PLACED(large); /* of timer_create(), by id */
static int id_end;
static bool any_running;   /* at the snapshot */
static bool changed;       /* by this run */
static uint64_t alarm_due; /* the world's elapsed time at which the run's own alarm first rings */

static bool is_running(const struct timer *timer)
{
    return timer->left.it_value.tv_sec || timer->left.it_value.tv_nsec;
}

/* `text` is at an entry of /proc/self/timers. */
static void read_timer(const char *text)
{
    uint64_t id = sys_parse_field(&text, ':', 10);
    if (id >= ID_LIMIT)
        return;
    struct timer *timer = &timers[id];
    timer->exists = true;
    timer->event.sigev_signo = (int)sys_parse_field(&text, ':', 10);
    timer->event.sigev_value.sival_ptr = (void *)sys_parse_field(&text, '/', 16);
    timer->event.sigev_notify = sys_after(text, "\nnotify: none")         ? SIGEV_NONE
                                : sys_after(text, "\nnotify: signal/tid") ? SIGEV_THREAD_ID
                                                                          : SIGEV_SIGNAL;
    sys_parse_field(&text, '.', 10);
    timer->clock = (int)sys_parse_field(&text, ':', 10);
    sys(SYS_timer_settime, id, 0, &(struct itimerspec){0}, &timer->left);
    any_running |= is_running(timer);
    id_end = MAX(id_end, (int)id + 1);
}

void timers_snapshot(void)
{
    for (size_t i = 0; i < COUNT_OF(intervals); i++) {
        sys(SYS_setitimer, i, &(struct itimerval){0}, &intervals[i]);
        any_running |= timerisset(&intervals[i].it_value);
    }
    char listing[PAGE];
    sys_read_text("/proc/self/timers", listing, sizeof listing);
    for (const char *text = listing; *text; text++)
        if ((text == listing || text[-1] == '\n') && sys_after(text, "ID:"))
            read_timer(text);
}

/* A new process numbers its timers from 0 up. */
void timers_begin_worker(void)
{
    for (struct timer *timer = timers; timer < timers + id_end; timer++) {
        int id = -1;
        timer->event._sigev_un._tid = agent.worker;
        sys(SYS_timer_create, timer->clock, timer->exists ? &timer->event : NULL, &id);
        if (!timer->exists)
            sys(SYS_timer_delete, id);
    }
}

void timers_begin_run(void)
{
    if (!any_running)
        return;
    for (size_t i = 0; i < COUNT_OF(intervals); i++)
        if (timerisset(&intervals[i].it_value))
            sys(SYS_setitimer, i, &intervals[i], 0);
    for (int id = 0; id < id_end; id++)
        if (is_running(&timers[id]))
            sys(SYS_timer_settime, id, 0, &timers[id].left, 0);
}

void timers_end_run(void)
{
    if (!timers_may_run())
        return;
    for (size_t i = 0; i < COUNT_OF(intervals); i++)
        if (changed || timerisset(&intervals[i].it_value))
            sys(SYS_setitimer, i, &(struct itimerval){0}, 0);
    for (int id = 0; id < id_end; id++)
        if (is_running(&timers[id]))
            sys(SYS_timer_settime, id, 0, &(struct itimerspec){0}, 0);
    changed = false;
    alarm_due = 0;
    signals_note_sent();
}

static uint64_t ns_of(struct timeval time)
{
    return clock_to_ns((struct timespec){time.tv_sec, time.tv_usec * 1000});
}

long timers_change(const struct call *call)
{
    struct itimerval wanted = {0};
    changed = true;
    if (call->number == SYS_alarm)
        alarm_due = WORLD->elapsed + (unsigned)call->argument[0] * NS_PER_SECOND;
    else if ((int)call->argument[0] == ITIMER_REAL && call->argument[1] &&
             !sys_copy(&wanted, (void *)call->argument[1], sizeof wanted))
        alarm_due = WORLD->elapsed + ns_of(wanted.it_value);
    return agent_forward(call);
}

bool timers_may_run(void)
{
    return any_running || changed;
}

/* The time until the alarm, or 0 if there is none. */
static uint64_t alarm_ns(struct itimerval *alarm)
{
    *alarm = (struct itimerval){0};
    if (timers_may_run())
        sys(SYS_getitimer, ITIMER_REAL, alarm);
    return ns_of(alarm->it_value);
}

/* The real timer has lost the time that the run took, which the world's clock may not have seen. */
uint64_t timers_until_alarm(void)
{
    struct itimerval alarm;
    uint64_t left = alarm_ns(&alarm);
    return left ? MAX(left, alarm_due - MIN(alarm_due, WORLD->elapsed)) : 0;
}

void timers_hasten(uint64_t ns)
{
    const uint64_t least = 1000; /* less would stop it */
    struct itimerval alarm;
    uint64_t left = alarm_ns(&alarm);
    if (!left)
        return;
    alarm.it_value = clock_timeval(MAX(left - MIN(left, ns), least));
    sys(SYS_setitimer, ITIMER_REAL, &alarm, 0);
}
