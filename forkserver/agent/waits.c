#include "forkserver/agent/waits.h"

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/link.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/threads.h"
#include "forkserver/agent/tasks/timers.h"
#include "forkserver/agent/worker.h"
#include "forkserver/common/wait.h"

/* About ten milliseconds. Filling memory or the disk takes longer. */
#define LIMIT_CHECK_TICKS (1 << 25)

/* Whether nothing but the alarm is meant to happen while the run sleeps. */
static bool sleeps_alone(void)
{
    return !WORLD->has_timers && ORDERS->company != COMPANY_HELPERS && threads_are_gone();
}

/* Whether nothing else can bring what the call waits for, either. */
static bool waits_alone(const struct call *call)
{
    /* Outside a sandbox, any process or host may be at the other end of a descriptor. */
    bool closed_off = ORDERS->confined || syscall_effect(call) == EFFECT_NONE;
    return sleeps_alone() && ORDERS->company == COMPANY_NONE && closed_off;
}

/* In a real wait the watchdog would have seen a run that is over a limit. */
static void have_limits_checked(void)
{
    static uint64_t checked;
    chance_trap_ticks(false);
    if (__builtin_ia32_rdtsc() - MAX(checked, REPORTS->started) >= LIMIT_CHECK_TICKS) {
        link_lock();
        link_request(REQUEST_LIMITS);
        link_unlock();
        checked = __builtin_ia32_rdtsc();
    }
    chance_trap_ticks(true);
}

static void count_sleep(uint64_t ns)
{
    have_limits_checked();
    REPORTS->slept_ns += ns;
    if (REPORTS->slept_ns > ORDERS->sleep_limit_ns)
        worker_timed_out();
}

/* Skip the `ns` until the alarm, and take its signal under `mask`. */
static long sleep_until_alarm(uint64_t ns, uint64_t mask)
{
    count_sleep(ns);
    world_pass(WORLD, WORLD->elapsed, ns);
    mask &= ~FAULT_SIGNALS;
    signals_block(); /* or it could come before the wait, which would then not end */
    timers_hasten(ns);
    long result = agent_forward(&(struct call){SYS_rt_sigsuspend, {(long)&mask, sizeof mask}});
    signals_apply_mask();
    return result;
}

static long make_timed(const struct call *call, const struct wait *wait, call_maker *make)
{
    const struct world_host *host = chance_host();
    bool skip = !wait->sets_timer && (wait->only_sleeps ? sleeps_alone() : waits_alone(call));
    uint64_t alarm_ns = skip ? timers_until_alarm() : 0;
    if (alarm_ns && alarm_ns <= wait->ns) {
        uint64_t mask = thread_self()->mask;
        if (!wait->only_sleeps) {
            skip = false;
        } else if (signals_would_end_wait(SIGALRM, mask)) {
            long result = sleep_until_alarm(alarm_ns, mask);
            wait_cut_short(wait, host, call, alarm_ns);
            return result;
        }
    }
    _Alignas(long) uint8_t scratch[WAIT_SCRATCH_SIZE];
    struct call real = wait_real_call(wait, host, call, skip, (long)scratch);
    long result = skip && wait->only_sleeps ? 0 : make(&real);
    if (wait_finish(wait, WORLD, host, call, result) && skip) {
        count_sleep(wait->ns);
        timers_hasten(wait->ns);
    }
    return result;
}

/* pause or rt_sigsuspend. */
static long await_signal(const struct call *call, call_maker *make)
{
    uint64_t mask = thread_self()->mask;
    bool valid =
        call->number == SYS_pause || (call->argument[1] == sizeof mask &&
                                      !sys_copy(&mask, (void *)call->argument[0], sizeof mask));
    bool skip = valid && WORLD->chance != CHANCE_REAL && waits_alone(call);
    uint64_t alarm_ns = skip ? timers_until_alarm() : 0;
    return alarm_ns && signals_would_end_wait(SIGALRM, mask) ? sleep_until_alarm(alarm_ns, mask)
                                                             : make(call);
}

static long make_in_world(const struct call *call, call_maker *make)
{
    struct wait wait;
    if (call->number == SYS_pause || call->number == SYS_rt_sigsuspend)
        return await_signal(call, make);
    return wait_find(&wait, WORLD, chance_host(), call) ? make_timed(call, &wait, make)
                                                        : make(call);
}

long waits_make(const struct call *call, call_maker *make)
{
    if (!wait_may_block(call))
        return make(call);
    if (!agent.spawned && !WORLD->has_timers && !timers_may_run())
        return make_in_world(call, make);
    const struct world_host *host = chance_host();
    uint64_t since = WORLD->elapsed;
    uint64_t before = host->real_ns(host, CLOCK_MONOTONIC);
    uint64_t slept = REPORTS->slept_ns;
    long result = make_in_world(call, make);
    if (slept == REPORTS->slept_ns)
        world_pass_blocked(WORLD, since, host->real_ns(host, CLOCK_MONOTONIC) - before);
    return result;
}
