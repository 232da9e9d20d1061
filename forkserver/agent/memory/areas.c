#include "forkserver/agent/memory/areas.h"

#include "forkserver/agent/memory/range_set.h"

static struct range_set altered PLACED(large); /* has another protection now */
static struct range_set hidden PLACED(large);
static bool revealed;

static const struct area *areas_end(void)
{
    return ORDERS->areas + ORDERS->area_count;
}

/* The first area that ends after `address`. */
static const struct area *area_from(uint64_t address)
{
    const struct area *low = ORDERS->areas;
    for (size_t count = ORDERS->area_count; count;) {
        size_t half = count / 2;
        bool before = low[half].end <= address;
        low += before ? half + 1 : 0;
        count = before ? count - half - 1 : half;
    }
    return low;
}

#define each_area_in(area, range)                                                                  \
    for (const struct area *area = area_from((range).start);                                       \
         area < areas_end() && area->start < (range).end; area++)

void areas_snapshot(void)
{
    /* A worker is the program itself, not one of the children that it keeps memory from. */
    each_area_in (area, RANGE_ALL) {
        sys(SYS_madvise, area->start, area->end - area->start, MADV_DOFORK);
        sys(SYS_madvise, area->start, area->end - area->start, MADV_KEEPONFORK);
    }
}

bool areas_overlap(struct range range, int protection)
{
    each_area_in (area, range)
        if ((area->protection & protection) == protection)
            return true;
    return false;
}

bool areas_are_plain(struct range range, int protection)
{
    const struct area *area = area_from(range.start);
    return area < areas_end() && range.start >= area->start && range.end <= area->end &&
           area->kind == AREA_ANONYMOUS && area->protection == protection &&
           !range_set_overlaps(&altered, range);
}

/* Whether the snapshot has all of `range`, and keeps a copy of all that could then be written. */
static bool can_protect(struct range range, int protection)
{
    uint64_t reached = range.start;
    each_area_in (area, range) {
        if (area->start > reached || protection & ~area->protection & PROT_WRITE)
            return false;
        reached = area->end;
    }
    return reached >= range.end;
}

bool areas_note_protection(struct range range, int protection)
{
    if (!agent.replacement && can_protect(range, protection) && range_set_add(&altered, range))
        return true;
    agent_replace_worker(REPLACE_MEMORY);
    return false;
}

bool areas_hide(struct range range)
{
    if (hidden.count + 2 > COUNT_OF(hidden.ranges)) /* what is there must stay known */
        agent_replace_worker(REPLACE_MEMORY);
    if (!areas_note_protection(range, PROT_NONE))
        return false;
    range_set_add(&hidden, range);
    sys(SYS_mprotect, range.start, range_size(range), PROT_NONE);
    return true;
}

void areas_reveal(struct range range)
{
    if (revealed || !range_set_overlaps(&hidden, range))
        return;
    revealed = true;
    agent_replace_worker(REPLACE_MEMORY);
    for (size_t i = 0; i < hidden.count; i++)
        sys(SYS_munmap, hidden.ranges[i].start, range_size(hidden.ranges[i]));
}

static void restore_protection(struct range range)
{
    each_area_in (area, range) {
        uint64_t start = MAX(range.start, area->start);
        if (sys(SYS_mprotect, start, MIN(range.end, area->end) - start, area->protection) < 0)
            agent_replace_worker(REPLACE_MEMORY);
    }
}

void areas_reset(void)
{
    if (!altered.count)
        return;
    while (altered.count)
        restore_protection(altered.ranges[--altered.count]);
    hidden.count = 0;
}
