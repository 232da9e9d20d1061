#include "forkserver/agent/memory/reserved.h"

#include "forkserver/agent/memory/pagemap.h"
#include "forkserver/agent/memory/pages.h"

static struct piece {
    struct range range;
    bool used; /* by this run */
    bool is_guarded;
} pieces[RESERVED_LIMIT] PLACED(large);
static size_t count;
static bool list_changed;
static bool has_content;

/* Give back the pieces in `range` that only earlier runs know of. Returns whether none is left. */
static bool clear(struct range range)
{
    bool is_clear = true;
    for (size_t i = count; i--;) {
        struct range old = pieces[i].range;
        if (!range_overlaps(old, range))
            continue;
        is_clear &= !pieces[i].used;
        if (pieces[i].used)
            continue;
        sys(SYS_mmap, old.start, range_size(old), PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
        pieces[i] = pieces[--count];
        list_changed = true;
    }
    return is_clear;
}

static void note_content(uint64_t page)
{
    (void)page;
    has_content = true;
}

static bool is_empty(struct range range)
{
    has_content = false;
    return pagemap_scan(range, PAGES_IN_USE, note_content) && !has_content;
}

static bool protect(struct range range, int protection)
{
    return sys(SYS_mprotect, range.start, range_size(range), protection) == 0;
}

bool reserved_map(struct range range, bool is_guarded)
{
    for (struct piece *piece = pieces; piece < pieces + count; piece++) {
        if (!range_equals(piece->range, range))
            continue;
        if (piece->is_guarded)
            protect(range, PROT_READ | PROT_WRITE);
        *piece = (struct piece){range, true, is_guarded};
        return true;
    }
    if (!clear(range) || count == RESERVED_LIMIT || !is_empty(range) ||
        !protect(range, PROT_READ | PROT_WRITE))
        return false;
    pieces[count++] = (struct piece){range, true, is_guarded};
    list_changed = true;
    return true;
}

bool reserved_holds(struct range range)
{
    for (const struct piece *piece = pieces; piece < pieces + count; piece++)
        if (piece->used && range_contains(piece->range, range))
            return true;
    return false;
}

void reserved_disturb(struct range range)
{
    if (!clear(range))
        agent_replace_worker(REPLACE_MEMORY);
}

size_t reserved_reset(struct range ranges[RESERVED_LIMIT], bool *changed)
{
    for (size_t i = count; i--;)
        if (pieces[i].is_guarded && !pieces[i].used)
            clear(pieces[i].range);
    for (size_t i = 0; i < count; i++) {
        pieces[i].used = false;
        ranges[i] = pieces[i].range;
    }
    *changed |= list_changed;
    list_changed = false;
    return count;
}

void reserved_guard(void)
{
    for (size_t i = 0; i < count; i++)
        if (pieces[i].is_guarded)
            protect(pieces[i].range, PROT_NONE);
}
