#include "forkserver/agent/memory/pages.h"

#include <sys/resource.h>

#define PAGE_PRESENT   ((uint64_t)1 << 63)
#define PAGE_SWAPPED   ((uint64_t)1 << 62)
#define PAGE_FILE      ((uint64_t)1 << 61)
#define PAGE_EXCLUSIVE ((uint64_t)1 << 56)

/* Scanning more than this takes longer than a fork. Sanitizers reserve terabytes. */
#define WRITABLE_LIMIT GIB
#define SHARED_LIMIT   (256 * MIB)
#define SPAN_LIMIT     4096
#define STACK_LIMIT    MIB /* of growth */
/* Once needless pages have cost as much as a few new workers would, take a new worker. */
#define WASTE_LIMIT (256 * MIB)

struct span {
    uint8_t *to;
    const uint8_t *from; /* NULL: zeros */
    size_t size;
};

static const uint8_t *store; /* the areas that are kept, one after another */
static struct span spans[SPAN_LIMIT] PLACED(large);
static size_t span_count, dirty_size, first_dirty_size, waste;
static struct range stack_growth;
static long known_faults = -1;
static int pagemap = -1;
static bool has_shared;

static bool is_shared(const struct area *area)
{
    return area->protection & PROT_WRITE && area->kind == AREA_SHARED &&
           area->end - area->start <= SHARED_LIMIT;
}

static bool is_private(const struct area *area)
{
    return area->protection & PROT_WRITE && area->kind != AREA_SHARED &&
           agent.replacement != REPLACE_LARGE;
}

static size_t kept_size(const struct area *area)
{
    return is_shared(area) || is_private(area) ? area->end - area->start : 0;
}

#define each_area(area)                                                                            \
    for (const struct area *area = ORDERS->areas; area < ORDERS->areas + ORDERS->area_count; area++)

static void add_span(uint64_t address, const uint8_t *from)
{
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

/* Call `visit` for each page of `range` that is in memory or swap, with its place in `copy`. With
 * `own`, only for those that no other process or file shares. */
static void scan(struct range range, const uint8_t *copy, bool own,
                 void (*visit)(uint64_t address, const uint8_t *copy))
{
    uint64_t entries[512];
    for (uint64_t address = range.start; address < range.end;) {
        size_t wanted = MIN(sizeof entries, (range.end - address) / PAGE * sizeof *entries);
        long got = sys(SYS_pread64, pagemap, entries, wanted, address / PAGE * sizeof *entries);
        if (got <= 0) {
            agent_replace_worker(REPLACE_MEMORY);
            return;
        }
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, address += PAGE) {
            uint64_t entry = entries[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
            if (entry & PAGE_SWAPPED ||
                (own ? (entry & (PAGE_EXCLUSIVE | PAGE_FILE)) == PAGE_EXCLUSIVE
                     : entry & PAGE_PRESENT))
                visit(address, copy ? copy + (address - range.start) : NULL);
        }
    }
}

static void open_pagemap(void)
{
    if (pagemap < 0)
        pagemap = sys_hide(sys(SYS_open, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
}

static void keep_page(uint64_t address, const uint8_t *copy)
{
    sys_copy((void *)copy, (void *)address, PAGE);
}

void pages_snapshot(void)
{
    size_t size = 0;
    each_area (area)
        size += is_private(area) ? kept_size(area) : 0;
    if (size > WRITABLE_LIMIT || ORDERS->area_count == AREA_LIMIT || ORDERS->never_resets)
        agent.replacement = REPLACE_LARGE;
    size = PAGE;
    each_area (area)
        size += kept_size(area);
    long memory = sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory < 0) {
        agent.replacement = REPLACE_LARGE;
        return;
    }

    /* Anonymous pages that were never touched stay holes in the store, and read as zero. */
    open_pagemap();
    const uint8_t *copy = store = (uint8_t *)memory;
    each_area (area) {
        has_shared |= is_shared(area);
        if (area->kind == AREA_STACK)
            stack_growth = (struct range){area->start, area->start};
        if (area->kind == AREA_FILE || area->kind == AREA_SHARED)
            sys_copy((void *)copy, (void *)area->start, kept_size(area));
        else if (is_private(area))
            scan((struct range){area->start, area->end}, copy, false, keep_page);
        copy += kept_size(area);
    }
    sys(SYS_close, pagemap);
    pagemap = -1;
    sys(SYS_mprotect, memory, size, PROT_READ);
}

static struct rusage usage;

long pages_faults(void)
{
    sys(SYS_getrusage, agent.had_threads ? RUSAGE_SELF : RUSAGE_THREAD /* which is faster */,
        &usage);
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
    open_pagemap();
    span_count = dirty_size = 0;
    const uint8_t *copy = store;
    each_area (area) {
        if (is_private(area))
            scan((struct range){area->start, area->end}, copy, true, add_span);
        copy += kept_size(area);
    }
    follow_stack();
    scan(stack_growth, NULL, true, add_span);
    for (size_t i = 0; i < count; i++)
        scan(ranges[i], NULL, true, add_span);
    if (!first_dirty_size)
        first_dirty_size = dirty_size;
}

static void zero_page(uint64_t address, const uint8_t *copy)
{
    (void)copy;
    memset((void *)address, 0, PAGE);
}

void pages_zero(struct range range)
{
    open_pagemap();
    scan(range, NULL, false, zero_page);
}

void pages_restore_shared(void)
{
    if (!has_shared)
        return;
    const uint8_t *copy = store;
    each_area (area) {
        if (is_shared(area))
            sys_copy((void *)area->start, copy, kept_size(area));
        copy += kept_size(area);
    }
}

void pages_restore(const struct range *ranges, size_t count, bool changed)
{
    changed |= pages_faults() != known_faults;
    if (changed)
        find_spans(ranges, count);
    waste += dirty_size - MIN(dirty_size, first_dirty_size);
    if (waste > WASTE_LIMIT)
        agent_replace_worker(REPLACE_ASKED);
    if (agent.replacement)
        return;
    for (const struct span *span = spans; span < spans + span_count; span++) {
        if (span->from)
            memcpy(span->to, span->from, span->size);
        else
            memset(span->to, 0, span->size);
    }
    pages_restore_shared();
    if (changed)
        known_faults = pages_faults();
}
