#include "forkserver/agent/tasks/ticker.h"

#include "util/clock.h"

#define TICK_MARK 0x7469636b

struct ticker {
    bool exists;
    int id;
};
static struct ticker by_cpu, by_clock;
static bool has_ticked; /* in this turn */
static unsigned calls;

static void set(struct ticker *ticker, int clock, uint64_t ns)
{
    if (!ticker->exists) {
        struct sigevent event = {.sigev_value.sival_int = TICK_MARK, .sigev_signo = TICKER_SIGNAL};
        ticker->exists = sys(SYS_timer_create, clock, &event, &ticker->id) == 0;
    }
    struct itimerspec every = {clock_timespec(ns), clock_timespec(ns)};
    if (ticker->exists)
        sys(SYS_timer_settime, ticker->id, 0, &every, 0);
}

void ticker_begin_process(void)
{
    by_cpu.exists = by_clock.exists = false;
}

void ticker_share_processor(void)
{
    if (agent.runtime)
        agent.runtime->count_loops();
    else if (!by_cpu.exists)
        set(&by_cpu, CLOCK_THREAD_CPUTIME_ID, TICK_NS);
}

void ticker_begin_turn(void)
{
    has_ticked = false;
    calls = 0;
    if (agent.runtime)
        agent.runtime->begin_turn();
}

bool ticker_count_call(void)
{
    return ++calls >= TURN_CALLS;
}

bool ticker_is_tick(const siginfo_t *info)
{
    return info->si_signo == TICKER_SIGNAL && info->si_code == SI_TIMER &&
           info->si_value.sival_int == TICK_MARK;
}

bool ticker_ends_turn(void)
{
    bool had_ticked = has_ticked;
    has_ticked = true;
    return had_ticked && !agent.runtime;
}

void ticker_set_interrupting(bool on)
{
    set(&by_clock, CLOCK_MONOTONIC, on ? TICK_NS : 0);
}
