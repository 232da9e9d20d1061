#include "forkserver/agent/memory/placement.h"

#include "util/rng.h"

/* Far below where the kernel starts, and still where sanitizers expect a program's memory. */
#define ZONE_START 0x7ea000000000
#define SLOT_COUNT 512
#define SLOT_SIZE  (2 * PLACEMENT_SIZE_LIMIT + 3 * PAGE) /* odd, so that slots share no TLB set */
#define RUN_LIMIT  64

static bool taken[SLOT_COUNT];
static unsigned taken_count;

uint64_t placement_choose(size_t size)
{
    if (__atomic_fetch_add(&taken_count, 1, __ATOMIC_RELAXED) >= RUN_LIMIT)
        return 0;
    size_t slot = rng_below(&(struct rng){size}, SLOT_COUNT);
    while (__atomic_exchange_n(&taken[slot], true, __ATOMIC_RELAXED))
        slot = (slot + 1) % SLOT_COUNT;
    return ZONE_START + slot * SLOT_SIZE;
}

void placement_reset(void)
{
    if (taken_count)
        memset(taken, 0, sizeof taken);
    taken_count = 0;
}
