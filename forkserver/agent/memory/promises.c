#include "forkserver/agent/memory/promises.h"

#include <sys/resource.h>

#include "forkserver/agent/memory/range_set.h"

static struct range_set promised PLACED(large);
static bool space_is_free; /* no limit counts it */

void promises_snapshot(void)
{
    struct rlimit limit = {0};
    sys(SYS_getrlimit, RLIMIT_AS, &limit);
    space_is_free = limit.rlim_cur == RLIM_INFINITY;
}

void promises_reset(void)
{
    promised.count = 0;
}

/* Half of the room is kept for the pieces that removing leaves. */
bool promises_add(struct range range)
{
    return space_is_free && promised.count < COUNT_OF(promised.ranges) / 2 &&
           range_set_add(&promised, range);
}

size_t promises_lead(struct range range)
{
    for (const struct range *piece = promised.ranges; piece < promised.ranges + promised.count;
         piece++) {
        bool can_split = promised.count < COUNT_OF(promised.ranges);
        if (can_split && range.start >= piece->start && range.start < piece->end)
            return MIN(range.end, piece->end) - range.start;
    }
    return 0;
}

void promises_remove(struct range range)
{
    range_set_remove(&promised, range);
}

bool promises_release(struct range range, struct range *released)
{
    for (size_t i = 0; i < promised.count; i++) {
        *released = promised.ranges[i];
        if (range_overlaps(*released, range))
            return range_set_remove(&promised, *released);
    }
    return false;
}
