#include "forkserver/agent/base/chance.h"

#include <linux/prctl.h>

#include "util/clock.h"

#define FIRST_RUNS 64

static bool traps_ticks;

static bool read_memory(const struct world_host *host, long address, void *out, size_t size)
{
    (void)host;
    return !sys_copy(out, (void *)address, size);
}

static bool write_memory(const struct world_host *host, long address, const void *data, size_t size)
{
    (void)host;
    return !sys_give(address, data, size);
}

static uint64_t real_ns(const struct world_host *host, int clock)
{
    (void)host;
    struct timespec now = {0};
    sys(SYS_clock_gettime, clock, &now);
    return clock_to_ns(now);
}

const struct world_host *chance_host(void)
{
    static const struct world_host alone = {read_memory, write_memory, real_ns, true};
    static const struct world_host in_company = {read_memory, write_memory, real_ns, false};
    return agent.spawned || WORLD->had_threads ? &in_company : &alone;
}

uint64_t chance_real_ns(void)
{
    return real_ns(NULL, CLOCK_MONOTONIC);
}

uint64_t chance_now(void)
{
    return ORDERS->chance == CHANCE_REAL ? chance_real_ns() : LOAD(WORLD->elapsed);
}

void chance_trap_ticks(bool on)
{
    if (traps_ticks)
        sys(SYS_prctl, PR_SET_TSC, on ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
}

void chance_begin_run(void)
{
    *WORLD = ORDERS->world;
    world_begin_run(WORLD, ORDERS->chance);
    WORLD->step_limit = ORDERS->sleep_limit_ns;
    chance_begin_program();
}

void chance_begin_program(void)
{
    /* The trap is slow to set, and few programs need it. The first runs find out, and so does the
     * fresh run that anything new gets. */
    bool may_read = ORDERS->reads_ticks || !agent.retain || REPORTS->serial <= FIRST_RUNS;
    traps_ticks = !agent.runtime && ORDERS->chance != CHANCE_REAL && may_read;
    chance_trap_ticks(true);
}

void chance_end_run(void)
{
    chance_trap_ticks(false);
}

void chance_read_ticks(struct registers *registers, bool with_cpu)
{
    uint64_t ticks =
        ORDERS->chance == CHANCE_REAL ? __builtin_ia32_rdtsc() : world_ticks(WORLD, chance_host());
    registers->rax = (uint32_t)ticks;
    registers->rdx = ticks >> 32;
    if (with_cpu)
        registers->rcx = 0;
    REPORTS->reads_ticks = true;
}

uint64_t chance_random(void)
{
    uint64_t value = world_random(WORLD);
    if (ORDERS->chance == CHANCE_REAL)
        sys(SYS_getrandom, &value, sizeof value, 0);
    return value;
}
