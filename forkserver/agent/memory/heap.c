#include "forkserver/agent/memory/heap.h"

#include "forkserver/agent/memory/retained.h"

#define GROWTH_LIMIT (64 * MIB)
#define PROGRAM_HEAP 0x555560000000 /* about where the kernel would put it */

static uint64_t start; /* the break of the snapshot */
static uint64_t shown; /* as the target knows it */
static uint64_t real;
static uint64_t highest; /* shown in this run */
static uint64_t needed;  /* by the last few runs */
static unsigned runs;    /* since that was last zeroed */
static bool changed;

static uint64_t page_up(uint64_t address)
{
    return ROUND_UP(address, PAGE);
}

void heap_snapshot(void)
{
    start = shown = highest = real = (uint64_t)sys(SYS_brk, 0);
}

void heap_begin_program(void)
{
    start = shown = highest = real = PROGRAM_HEAP;
}

/* The kernel's break lies behind the stub, where there is no room. */
static uint64_t imitate_break(uint64_t wanted)
{
    uint64_t end = page_up(real), wanted_end = page_up(wanted);
    long result = wanted < start ? -ENOMEM : 0;
    if (!result && wanted_end > end)
        result = sys(SYS_mmap, end, wanted_end - end, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    else if (!result && wanted_end < end)
        result = sys(SYS_munmap, wanted_end, end - wanted_end);
    return result < 0 ? real : wanted;
}

static void move_real_break(uint64_t wanted)
{
    uint64_t before = real;
    real = agent.program ? imitate_break(wanted) : (uint64_t)sys(SYS_brk, wanted);
    changed |= real != before;
}

long heap_move_break(uint64_t wanted)
{
    if (!wanted)
        return (long)shown;
    if (!agent.retain || wanted > real || wanted < start) {
        move_real_break(wanted);
        if (real != wanted)
            return (long)shown;
        if (wanted < start || wanted - start > GROWTH_LIMIT)
            agent_replace_worker(REPLACE_MEMORY);
    }
    /* What this run gave back and now takes again must read as zero. */
    uint64_t used_end = page_up(MIN(wanted, highest));
    if (agent.retain && used_end > page_up(shown))
        memset((void *)page_up(shown), 0, used_end - page_up(shown));
    highest = MAX(highest, wanted);
    shown = wanted;
    return (long)shown;
}

struct range heap_growth(void)
{
    return (struct range){page_up(start), page_up(real)};
}

void heap_reveal(struct range range)
{
    if (range_overlaps(range, (struct range){page_up(shown), page_up(real)}))
        move_real_break(shown);
}

bool heap_reset(void)
{
    /* Give back heap that no recent run has needed: it could hide an overflow from the next. */
    needed = MAX(needed, highest);
    if (++runs == RETAINED_IDLE_LIMIT) {
        if (page_up(needed) < page_up(real))
            move_real_break(needed);
        runs = 0;
        needed = 0;
    }
    shown = highest = start;
    bool had_changed = changed;
    changed = false;
    return had_changed;
}
