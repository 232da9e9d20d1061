#include "forkserver/agent/streaks.h"

#include "forkserver/caller/table.h"

#define RUN_LIMIT 512
/* A streak ends once it has taken so many times as long as the reset before it. */
#define LENGTH_IN_RESETS 24
/* A sanitizer takes new memory for every block, and what it maps has to fit in what is retained. */
#define MAPPING_LIMIT 64

static unsigned runs, mappings; /* in this streak */
static uint64_t reset_began;    /* these three by the time stamp counter */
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
        is_spoiled |=
            !leaves_only_memory(call) || (call->number == SYS_mmap && ++mappings >= MAPPING_LIMIT);
    return usual(call, registers);
}

bool streaks_skip_reset(void)
{
    bool is_allowed = ORDERS->streaks && agent.retain && ORDERS->thread_count == 1;
    if (is_allowed && returned && !is_spoiled && ++runs < RUN_LIMIT && REPORTS->started < deadline)
        return true;
    runs = mappings = 0;
    reset_began = __builtin_ia32_rdtsc();
    return false;
}

void streaks_begin_run(void)
{
    returned = false;
    is_spoiled = !ORDERS->streaks;
    REPORTS->earlier_calls = (uint16_t)runs;
    if (runs || !reset_began)
        return;
    /* A reset that has scanned for pages says little about the next. */
    uint64_t now = __builtin_ia32_rdtsc(), ticks = now - reset_began;
    reset_ticks = reset_ticks ? MIN(ticks, 2 * reset_ticks) : ticks;
    deadline = now + reset_ticks * LENGTH_IN_RESETS;
}
