#include "forkserver/agent/waits.h"

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/tasks/timers.h"
#include "forkserver/agent/worker.h"
#include "forkserver/common/wait.h"

/* Whether nothing but the time can end this wait, or be meant to happen during it. */
static bool can_skip(const struct wait *wait)
{
    bool others =
        wait->only_sleeps ? ORDERS->company == COMPANY_HELPERS : ORDERS->company != COMPANY_NONE;
    return !wait->sets_timer && !others && !agent.spawned && !WORLD->has_timers &&
           timers_wait_longer(wait->ns);
}

static long make_timed(const struct call *call, const struct wait *wait, call_maker *make)
{
    const struct world_host *host = chance_host();
    _Alignas(long) uint8_t scratch[WAIT_SCRATCH_SIZE];
    bool skip = can_skip(wait);
    struct call real = wait_real_call(wait, host, call, skip, (long)scratch);
    long result = skip && wait->only_sleeps ? 0 : make(&real);
    if (!wait_finish(wait, WORLD, host, call, result) || !skip)
        return result;
    timers_hasten(wait->ns);
    REPORTS->slept_ns += wait->ns;
    if (REPORTS->slept_ns > ORDERS->sleep_limit_ns)
        worker_timed_out();
    return result;
}

static long make_in_world(const struct call *call, call_maker *make)
{
    struct wait wait;
    return wait_find(&wait, WORLD, chance_host(), call) ? make_timed(call, &wait, make)
                                                        : make(call);
}

long waits_make(const struct call *call, call_maker *make)
{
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
