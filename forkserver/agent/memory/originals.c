#include "forkserver/agent/memory/originals.h"

#include "forkserver/agent/memory/pagemap.h"

#define PAGE_LIMIT ((GIB + GIB / 4) / PAGE)

static uint8_t *copies;
static uint64_t *addresses; /* of the copies, ascending */
static size_t count, capacity;
static const struct area *current; /* whose pages are being visited */

static bool each_page(bool (*wanted)(const struct area *area), void (*visit)(uint64_t page))
{
    for (current = ORDERS->areas; current < ORDERS->areas + ORDERS->area_count; current++) {
        if (!wanted(current))
            continue;
        if (current->kind == AREA_FILE || current->kind == AREA_SHARED) {
            for (uint64_t page = current->start; page < current->end && capacity <= PAGE_LIMIT;
                 page += PAGE)
                visit(page);
        } else if (!pagemap_scan((struct range){current->start, current->end}, PAGES_IN_USE,
                                 visit)) {
            return false;
        }
    }
    return true;
}

static void count_page(uint64_t page)
{
    (void)page;
    capacity++;
}

static bool is_zero(const uint8_t *page)
{
    const uint64_t *words = (const uint64_t *)page;
    for (size_t i = 0; i < PAGE / sizeof *words; i++)
        if (words[i])
            return false;
    return true;
}

static void copy_page(uint64_t page)
{
    if (count == capacity)
        return;
    uint8_t *copy = copies + count * PAGE;
    sys_copy(copy, (void *)page, PAGE);
    if (!is_zero(copy))
        addresses[count++] = page;
}

bool originals_keep(bool (*wanted)(const struct area *area))
{
    count = capacity = 0;
    if (!each_page(wanted, count_page) || capacity > PAGE_LIMIT)
        return false;
    size_t size = capacity * (PAGE + sizeof *addresses) + PAGE;
    long memory = sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory < 0)
        return false;
    copies = (uint8_t *)memory;
    addresses = (uint64_t *)(copies + capacity * PAGE);
    bool copied = each_page(wanted, copy_page);
    sys(SYS_mprotect, memory, size, PROT_READ);
    return copied;
}

void originals_withhold(void)
{
    static bool withheld;
    if (!withheld && copies)
        sys(SYS_madvise, copies, capacity * PAGE, MADV_DONTFORK);
    withheld = true;
}

const uint8_t *originals_find(uint64_t page)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (addresses[middle] < page)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && addresses[low] == page ? copies + low * PAGE : NULL;
}
