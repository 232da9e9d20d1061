#include "forkserver/agent/tasks/timers.h"

#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/tasks/alarms.h"
#include "forkserver/agent/tasks/mail.h"
#include "forkserver/agent/tasks/signals.h"
#include "util/clock.h"

#define ID_LIMIT 32

static struct itimerval intervals[ITIMER_PROF + 1];
static struct timer {
    bool exists;
    int clock;
    int tid; /* that it signals, with SIGEV_THREAD_ID */
    struct sigevent event;
    struct itimerspec left;
} timers[ID_LIMIT] PLACED(large); /* of timer_create(), by id */
static int id_end;
static bool any_running;     /* at the snapshot */
static bool changed;         /* by this run */
static uint64_t on_cpu_time; /* the ids of the timers that go by that */

static struct {
    int fd;
    struct itimerspec left;
} descriptors[ID_LIMIT] PLACED(large);
static size_t descriptor_count;

static void note_clock(int id, int clock)
{
    uint64_t bit = (unsigned)id < 64 ? (uint64_t)1 << id : 0;
    bool on_cpu =
        clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    on_cpu_time = on_cpu ? on_cpu_time | bit : on_cpu_time & ~bit;
}

static void note_timer(int id, uint64_t ns)
{
    if ((unsigned)id >= 64 || !(on_cpu_time >> id & 1))
        alarms_note(ALARM_POSIX, id, ns);
}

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
    timer->tid = (int)sys_parse_field(&text, '.', 10);
    timer->clock = (int)sys_parse_field(&text, ':', 10);
    note_clock((int)id, timer->clock);
    sys(SYS_timer_settime, id, 0, &(struct itimerspec){0}, &timer->left);
    any_running |= is_running(timer) || timer->event.sigev_notify == SIGEV_THREAD_ID;
    id_end = MAX(id_end, (int)id + 1);
}

static void read_descriptor(int fd)
{
    struct itimerspec left;
    if (sys(SYS_timerfd_gettime, fd, &left))
        return;
    if (sys_poll(fd, POLLIN)) /* it has rung, and nobody has heard */
        left.it_value = (struct timespec){.tv_nsec = 1};
    descriptors[descriptor_count].fd = fd;
    descriptors[descriptor_count++].left = left;
    any_running = true;
}

void timers_snapshot(void)
{
    for (size_t i = 0; i < COUNT_OF(intervals); i++) {
        sys(SYS_setitimer, i, &(struct itimerval){0}, &intervals[i]);
        any_running |= timerisset(&intervals[i].it_value);
    }
    for (int fd = 0; fd < SYS_FIRST_HIDDEN && descriptor_count < ID_LIMIT; fd++)
        read_descriptor(fd);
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

static void restart_timer(int id)
{
    const struct timer *timer = &timers[id];
    if (timer->event.sigev_notify == SIGEV_THREAD_ID)
        mail_address(timer->event.sigev_signo, timer->tid);
    if (!is_running(timer))
        return;
    sys(SYS_timer_settime, id, 0, &timer->left, 0);
    note_timer(id, clock_to_ns(timer->left.it_value));
}

void timers_begin_run(void)
{
    if (!any_running)
        return;
    signals_note_sent();
    for (size_t i = 0; i < COUNT_OF(intervals); i++)
        if (timerisset(&intervals[i].it_value))
            sys(SYS_setitimer, i, &intervals[i], 0);
    alarms_note(ALARM_INTERVAL, 0, clock_timeval_to_ns(intervals[ITIMER_REAL].it_value));
    for (int id = 0; id < id_end; id++)
        restart_timer(id);
    for (size_t i = 0; i < descriptor_count; i++) {
        sys(SYS_timerfd_settime, descriptors[i].fd, 0, &descriptors[i].left, 0);
        alarms_note(ALARM_DESCRIPTOR, descriptors[i].fd, clock_to_ns(descriptors[i].left.it_value));
    }
}

void timers_end_run(void)
{
    alarms_forget();
    if (!any_running && !changed)
        return;
    for (size_t i = 0; i < COUNT_OF(intervals); i++)
        if (changed || timerisset(&intervals[i].it_value))
            sys(SYS_setitimer, i, &(struct itimerval){0}, 0);
    for (int id = 0; id < id_end; id++)
        if (timers[id].exists)
            sys(SYS_timer_settime, id, 0, &(struct itimerspec){0}, 0);
    changed = false;
}

long timers_change(const struct call *call)
{
    struct itimerval wanted = {.it_value.tv_sec = (unsigned)call->argument[0]};
    bool is_alarm =
        call->number == SYS_alarm || ((int)call->argument[0] == ITIMER_REAL && call->argument[1] &&
                                      !sys_copy(&wanted, (void *)call->argument[1], sizeof wanted));
    changed = true;
    signals_note_sent();
    long result = agent_forward(call);
    if (is_alarm && result >= 0)
        alarms_note(ALARM_INTERVAL, 0, clock_timeval_to_ns(wanted.it_value));
    return result;
}

long timers_create(const struct call *given)
{
    struct call call = *given;
    struct sigevent event = {0};
    if (call.argument[1] && !sys_copy(&event, (void *)call.argument[1], sizeof event) &&
        event.sigev_notify == SIGEV_THREAD_ID) {
        mail_address(event.sigev_signo, event._sigev_un._tid);
        event._sigev_un._tid = (int)identity_real(event._sigev_un._tid);
        call.argument[1] = (long)&event;
    }
    long result = agent_forward_lasting(&call);
    int id;
    if (result == 0 && !sys_copy(&id, (void *)call.argument[2], sizeof id))
        note_clock(id, (int)call.argument[0]);
    return result;
}

long timers_set(const struct call *call, call_maker *make)
{
    struct wait wait = {0};
    struct call real = *call;
    _Alignas(long) uint8_t scratch[WAIT_SCRATCH_SIZE];
    bool runs = wait_find(&wait, WORLD, chance_host(), call);
    if (runs)
        real = wait_real_call(&wait, chance_host(), call, false, (long)scratch);
    signals_note_sent();
    int id = (int)call->argument[0];
    bool is_put_back =
        call->number == SYS_timer_settime && id >= 0 && id < id_end && timers[id].exists;
    changed |= is_put_back;
    long result = is_put_back ? agent_forward(&real) : make(&real);
    uint64_t ns = runs ? MAX(wait.ns, 1) : 0;
    if (result == 0 && call->number == SYS_timer_settime)
        note_timer(id, ns);
    else if (result == 0)
        alarms_note(ALARM_DESCRIPTOR, id, ns);
    return result;
}
