#include "forkserver/agent/memory/range_set.h"

static bool append(struct range_set *set, struct range range)
{
    if (range.start >= range.end)
        return true;
    if (set->count == COUNT_OF(set->ranges))
        return false;
    set->ranges[set->count++] = range;
    return true;
}

bool range_set_remove(struct range_set *set, struct range range)
{
    for (size_t i = set->count; i--;) {
        struct range old = set->ranges[i];
        if (!range_overlaps(old, range))
            continue;
        set->ranges[i] = set->ranges[--set->count];
        if (!append(set, (struct range){old.start, range.start}) ||
            !append(set, (struct range){range.end, old.end}))
            return false;
    }
    return true;
}

bool range_set_add(struct range_set *set, struct range range)
{
    if (!range_set_remove(set, range))
        return false;
    /* The kernel tends to put each new mapping just below the last. */
    struct range *last = &set->ranges[set->count ? set->count - 1 : 0];
    if (!set->count || last->start != range.end)
        return append(set, range);
    last->start = range.start;
    return true;
}

bool range_set_overlaps(const struct range_set *set, struct range range)
{
    for (size_t i = 0; i < set->count; i++)
        if (range_overlaps(set->ranges[i], range))
            return true;
    return false;
}
