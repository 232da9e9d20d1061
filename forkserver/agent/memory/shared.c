#include "forkserver/agent/memory/shared.h"

#include "forkserver/agent/memory/originals.h"
#include "forkserver/agent/memory/pagemap.h"

#define SIZE_LIMIT    GIB
#define SMALL_SIZE    (64 * KIB) /* which takes less time to copy than to ask about */
#define TOUCHED_LIMIT 16384
#define STEP_PAGES    4096

/* A fork does not inherit the page tables of these mappings, so those that it has, it has touched.
 */
static uint64_t touched[TOUCHED_LIMIT] PLACED(large);
static size_t touched_count;
static bool has_areas;

#define each_shared(area)                                                                          \
    for (const struct area *area = ORDERS->areas;                                                  \
         has_areas && area < ORDERS->areas + ORDERS->area_count; area++)                           \
        if (shared_is_kept(area))

bool shared_is_kept(const struct area *area)
{
    return area->protection & PROT_WRITE && area->kind == AREA_SHARED &&
           area->end - area->start <= SIZE_LIMIT;
}

static bool is_small(const struct area *area)
{
    return area->end - area->start <= SMALL_SIZE;
}

/* Copying has brought every page into memory. Those that hold nothing can leave again. */
static void drop_empty_pages(const struct area *area)
{
    for (uint64_t start = area->start, end; start < area->end; start = end + PAGE) {
        for (end = start; end < area->end && !originals_find(end);)
            end += PAGE;
        if (end > start)
            sys(SYS_madvise, start, end - start, MADV_REMOVE);
    }
}

void shared_snapshot(void)
{
    bool any = false;
    has_areas = true;
    each_shared (area) {
        any = true;
        if (!is_small(area))
            drop_empty_pages(area);
    }
    has_areas = any;
}

static void restore_page(uint64_t page)
{
    static uint8_t zeros[PAGE] PLACED(large);
    sys_copy((void *)page, originals_find(page) ?: zeros, PAGE);
}

/* What a run has just written is in memory. */
static void restore_resident(const struct area *area)
{
    for (uint64_t start = area->start; start < area->end; start += STEP_PAGES * PAGE) {
        static uint8_t resident[STEP_PAGES] PLACED(large);
        size_t count = MIN((area->end - start) / PAGE, STEP_PAGES);
        bool is_known = !is_small(area) && !sys(SYS_mincore, start, count * PAGE, resident);
        for (size_t i = 0; i < count; i++)
            if (!is_known || resident[i] & 1)
                restore_page(start + i * PAGE);
    }
}

void shared_restore(void)
{
    each_shared (area)
        restore_resident(area);
}

static void note_touched(uint64_t page)
{
    if (touched_count < TOUCHED_LIMIT)
        touched[touched_count] = page;
    touched_count++;
}

static void find_touched(void)
{
    touched_count = 0;
    each_shared (area)
        if (!is_small(area) &&
            !pagemap_scan((struct range){area->start, area->end}, PAGES_IN_USE, note_touched))
            touched_count = TOUCHED_LIMIT + 1;
}

void shared_reset(bool changed)
{
    if (changed)
        find_touched();
    bool knows = touched_count <= TOUCHED_LIMIT;
    each_shared (area)
        if (is_small(area) || !knows)
            restore_resident(area);
    for (size_t i = 0; knows && i < touched_count; i++)
        restore_page(touched[i]);
}
