#include "forkserver/agent/streaks.h"

#include "forkserver/caller/table.h"

#define RUN_LIMIT 128
/* A streak ends once it has taken so many times as long as the reset before it. */
#define LENGTH_IN_RESETS 12

static unsigned runs;        /* in this streak */
static uint64_t reset_began; /* these three by the time stamp counter */
static uint64_t reset_ticks;
static uint64_t deadline;
static bool returned, is_spoiled;

/* A new mapping is cheap only after a reset, which retains it. */
static bool leaves_only_memory(const struct call *call)
{
    return call->number == SYS_brk || call->number == SYS_madvise ||
           (call->number == SYS_mmap && call->argument[3] & MAP_FIXED) ||
           syscall_effect(call) == EFFECT_CHANCE;
}

long streaks_answer(struct call *call, struct registers *registers,
                    long (*usual)(struct call *call, struct registers *registers))
{
    if (call->number == SYS_exit_group)
        returned = call->argument[2] == CALLER_MARK;
    else
        is_spoiled |= !leaves_only_memory(call);
    return usual(call, registers);
}

bool streaks_skip_reset(void)
{
    bool is_allowed = ORDERS->streaks && agent.retain && ORDERS->thread_count == 1;
    if (is_allowed && returned && !is_spoiled && ++runs < RUN_LIMIT && REPORTS->started < deadline)
        return true;
    runs = 0;
    reset_began = __builtin_ia32_rdtsc();
    return false;
}

void streaks_begin_run(void)
{
    returned = is_spoiled = false;
    if (runs || !reset_began)
        return;
    /* A reset that has scanned for pages says little about the next. */
    uint64_t now = __builtin_ia32_rdtsc(), ticks = now - reset_began;
    reset_ticks = reset_ticks ? MIN(ticks, 2 * reset_ticks) : ticks;
    deadline = now + reset_ticks * LENGTH_IN_RESETS;
}
