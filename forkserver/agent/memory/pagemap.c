#include "forkserver/agent/memory/pagemap.h"

#include <asm/ioctl.h>

#define ENTRY_PRESENT   ((uint64_t)1 << 63)
#define ENTRY_SWAPPED   ((uint64_t)1 << 62)
#define ENTRY_FILE      ((uint64_t)1 << 61)
#define ENTRY_EXCLUSIVE ((uint64_t)1 << 56)

/* Up to this size, reading every entry is faster than asking for the pages in use first. */
#define SMALL_RANGE MIB
/* And a hole of this size costs less to read than another call. */
#define SMALL_HOLE (64 * PAGE)

/* PAGEMAP_SCAN, which the headers of older systems lack. */
struct search {
    uint64_t size, flags, start, end, walk_end, regions, region_limit, page_limit;
    uint64_t inverted, all_of, any_of, told;
};
struct found {
    struct range range;
    uint64_t categories;
};
#define SEARCH_REQUEST     _IOWR('f', 16, struct search)
#define CATEGORY_PRESENT   (1 << 3)
#define CATEGORY_SWAPPED   (1 << 4)
#define CATEGORY_ZERO_PAGE (1 << 5)

static int file = -1;

static int descriptor(void)
{
    if (file < 0)
        file = sys_hide(sys(SYS_open, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
    return file;
}

void pagemap_close(void)
{
    sys(SYS_close, file);
    file = -1;
}

static bool is_chosen(uint64_t entry, enum page_choice choice)
{
    if (entry & ENTRY_SWAPPED)
        return true;
    return choice == PAGES_OWN ? (entry & (ENTRY_EXCLUSIVE | ENTRY_FILE)) == ENTRY_EXCLUSIVE
                               : entry & ENTRY_PRESENT;
}

static bool read_entries(struct range range, enum page_choice choice, void (*visit)(uint64_t page))
{
    uint64_t entries[512];
    for (uint64_t page = range.start; page < range.end;) {
        size_t wanted = MIN(sizeof entries, (range.end - page) / PAGE * sizeof *entries);
        long got = sys(SYS_pread64, descriptor(), entries, wanted, page / PAGE * sizeof *entries);
        if (got <= 0)
            return false;
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, page += PAGE)
            if (is_chosen(entries[i], choice)) /* NOLINT(clang-analyzer-core.CallAndMessage) */
                visit(page);
    }
    return true;
}

/* List the first stretches of `*range` that are in use, and move its start past them. Returns
 * their number or -errno. Pages that were only read do not count. */
static long search(struct range *range, struct found *found, size_t capacity)
{
    struct search query = {
        .size = sizeof query,
        .start = range->start,
        .end = range->end,
        .regions = (uint64_t)found,
        .region_limit = capacity,
        .inverted = CATEGORY_ZERO_PAGE,
        .all_of = CATEGORY_ZERO_PAGE,
        .any_of = CATEGORY_PRESENT | CATEGORY_SWAPPED,
    };
    long count = sys(SYS_ioctl, descriptor(), SEARCH_REQUEST, &query);
    if (count >= 0)
        range->start = (size_t)count < capacity ? range->end : found[count - 1].range.end;
    return count;
}

bool pagemap_skips_holes(void)
{
    return search(&(struct range){0, PAGE}, &(struct found){0}, 1) >= 0;
}

bool pagemap_scan(struct range range, enum page_choice choice, void (*visit)(uint64_t page))
{
    struct found found[64];
    while (range_size(range) > SMALL_RANGE) {
        memset(found, 0, sizeof found);
        long count = search(&range, found, COUNT_OF(found));
        if (count < 0)
            break;
        for (long i = 0; i < count; i++) {
            struct range used = found[i].range;
            while (i + 1 < count && found[i + 1].range.start - used.end <= SMALL_HOLE)
                used.end = found[++i].range.end;
            if (!read_entries(used, choice, visit))
                return false;
        }
    }
    return read_entries(range, choice, visit);
}
