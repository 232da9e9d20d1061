#include "forkserver/server/deadlines.h"

#include "forkserver/common/wait.h"
#include "util/clock.h"

/* How long until the alarm that the call sets, or 0. */
static uint64_t alarm_ns(const struct world_host *memory, const struct call *call)
{
    struct itimerval timer;
    if (call->number == SYS_alarm)
        return (unsigned)call->argument[0] * NS_PER_SECOND;
    if (call->number != SYS_setitimer || (int)call->argument[0] != ITIMER_REAL ||
        !memory->read(memory, call->argument[1], &timer, sizeof timer))
        return 0;
    return clock_to_ns((struct timespec){timer.it_value.tv_sec, timer.it_value.tv_usec * 1000});
}

uint64_t deadlines_find(const struct world_host *memory, const struct call *call, uint64_t *timer)
{
    uint64_t now = clock_ns(), ns = alarm_ns(memory, call);
    bool sets_timer = ns || syscall_row(call->number)->timeout.form == TIMEOUT_TIMER;
    if (!ns && !(wait_may_block(call) && wait_real_limit(memory, call, &ns)))
        return UINT64_MAX;
    if (!sets_timer)
        return now + ns;
    *timer = now + ns;
    return UINT64_MAX;
}
