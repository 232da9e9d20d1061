#include "forkserver/agent/memory/pages.h"

#include <sys/resource.h>

#include "forkserver/agent/memory/originals.h"
#include "forkserver/agent/memory/pagemap.h"
#include "forkserver/agent/memory/shared.h"

/* Where a scan cannot skip holes, more than this takes longer than a fork. */
#define WRITABLE_LIMIT GIB
#define SPAN_LIMIT     4096
#define STACK_LIMIT    MIB /* of growth */
/* Once needless pages have cost as much as a few new workers would, take a new worker. That
 * is a fork, and the scans by which it finds its pages. */
#define WASTE_LIMIT    (256 * MIB)
#define WASTE_PER_TICK 64 /* of scanning */

struct span {
    uint8_t *to;
    const uint8_t *from; /* NULL: zeros */
    size_t size;
};

static struct span spans[SPAN_LIMIT] PLACED(large);
static size_t span_count, dirty_size, first_dirty_size, waste;
static uint64_t scan_ticks;
static struct range stack_growth;
static long known_faults = -1;

static bool is_private(const struct area *area)
{
    return area->protection & PROT_WRITE && area->kind != AREA_SHARED &&
           agent.replacement != REPLACE_LARGE;
}

static bool is_kept(const struct area *area)
{
    return shared_is_kept(area) || is_private(area);
}

#define each_area(area)                                                                            \
    for (const struct area *area = ORDERS->areas; area < ORDERS->areas + ORDERS->area_count; area++)

static void add_span(uint64_t address)
{
    const uint8_t *from = originals_find(address);
    struct span *last = &spans[span_count ? span_count - 1 : 0];
    if (span_count && (uint64_t)last->to + last->size == address &&
        (from ? last->from && last->from + last->size == from : !last->from))
        last->size += PAGE;
    else if (span_count < SPAN_LIMIT)
        spans[span_count++] = (struct span){(uint8_t *)address, from, PAGE};
    else
        agent_replace_worker(REPLACE_MEMORY);
    dirty_size += PAGE;
}

static void scan(struct range range, enum page_choice choice, void (*visit)(uint64_t page))
{
    if (!pagemap_scan(range, choice, visit))
        agent_replace_worker(REPLACE_MEMORY);
}

void pages_snapshot(void)
{
    size_t size = 0;
    each_area (area)
        size += is_private(area) ? area->end - area->start : 0;
    if ((size > WRITABLE_LIMIT && !pagemap_skips_holes()) || ORDERS->area_count == AREA_LIMIT ||
        ORDERS->never_resets)
        agent.replacement = REPLACE_LARGE;
    bool kept = originals_keep(is_kept);
    if (!kept) {
        agent.replacement = REPLACE_LARGE;
        kept = originals_keep(shared_is_kept);
    }
    if (kept)
        shared_snapshot();
    each_area (area)
        if (area->kind == AREA_STACK)
            stack_growth = (struct range){area->start, area->start};
    pagemap_close();
}

static struct rusage usage;

long pages_faults(void)
{
    sys(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

uint64_t pages_cpu_ns(void)
{
    long seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec;
    return (uint64_t)(seconds * 1000000 + usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

void pages_discount(long faults)
{
    if (known_faults >= 0)
        known_faults += faults;
}

static void follow_stack(void)
{
    uint8_t resident;
    while (stack_growth.start && !sys(SYS_mincore, stack_growth.start - PAGE, PAGE, &resident)) {
        stack_growth.start -= PAGE;
        if (stack_growth.end - stack_growth.start > STACK_LIMIT) {
            agent_replace_worker(REPLACE_MEMORY);
            return;
        }
    }
}

static void find_spans(const struct range *ranges, size_t count)
{
    uint64_t started = __builtin_ia32_rdtsc();
    span_count = dirty_size = 0;
    each_area (area)
        if (is_private(area))
            scan((struct range){area->start, area->end}, PAGES_OWN, add_span);
    follow_stack();
    scan(stack_growth, PAGES_OWN, add_span);
    for (size_t i = 0; i < count; i++)
        scan(ranges[i], PAGES_OWN, add_span);
    scan_ticks += __builtin_ia32_rdtsc() - started;
    if (!first_dirty_size)
        first_dirty_size = dirty_size;
}

static void zero_page(uint64_t address)
{
    memset((void *)address, 0, PAGE);
}

void pages_zero(struct range range)
{
    scan(range, PAGES_IN_USE, zero_page);
}

void pages_restore(const struct range *ranges, size_t count, bool changed)
{
    changed |= pages_faults() != known_faults;
    if (changed)
        find_spans(ranges, count);
    waste += dirty_size - MIN(dirty_size, first_dirty_size);
    if (waste > WASTE_LIMIT + scan_ticks * WASTE_PER_TICK)
        agent_replace_worker(REPLACE_ASKED);
    if (agent.replacement)
        return;
    for (const struct span *span = spans; span < spans + span_count; span++) {
        if (span->from)
            memcpy(span->to, span->from, span->size);
        else
            memset(span->to, 0, span->size);
    }
    shared_reset(changed);
    if (changed)
        known_faults = pages_faults();
}
