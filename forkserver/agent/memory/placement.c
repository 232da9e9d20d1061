#include "forkserver/agent/memory/placement.h"

#include "util/rng.h"

/* Far below where the kernel starts, and still where sanitizers expect a program's memory. */
#define ZONE_START 0x7ea000000000
#define SLOT_COUNT 512
#define SLOT_SIZE                                                                                  \
    (PLACEMENT_SIZE_LIMIT + 64 * MIB + 3 * PAGE) /* odd, so that slots share no TLB set */
#define RUN_LIMIT 64

/* Below the snapshot's libraries and the translated code, and within a branch's reach of that. */
#define PROGRAMS_START 0x7fff58000000
#define PROGRAM_SLOTS  23
#define PROGRAM_SIZE   (56 * MIB + 5 * PAGE)

static uint64_t next_module;
static bool taken[SLOT_COUNT];
static unsigned taken_count;

uint64_t placement_choose(size_t size)
{
    if (taken_count++ >= RUN_LIMIT)
        return 0;
    size_t slot = rng_below(&(struct rng){size}, SLOT_COUNT);
    while (taken[slot])
        slot = (slot + 1) % SLOT_COUNT;
    taken[slot] = true;
    return ZONE_START + slot * SLOT_SIZE;
}

void placement_reset(void)
{
    if (taken_count)
        memset(taken, 0, sizeof taken);
    taken_count = 0;
}

void placement_begin_program(uint64_t key)
{
    next_module = PROGRAMS_START + rng_below(&(struct rng){key}, PROGRAM_SLOTS) * PROGRAM_SIZE;
}

uint64_t placement_for_module(size_t size)
{
    uint64_t address = next_module;
    next_module += ROUND_UP(size, PAGE);
    return address;
}
