#include "fuzz/crash/leak_scan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/file.h"

#define POINTER_BYTES 6 /* those above may hold a tag */
#define PIECE_PAGES   256
/* A larger mapping would take seconds to look through. */
#define MAPPING_LIMIT (256 * GIB)

/* Bits of /proc/PID/pagemap. */
#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61)

struct live {
    uint64_t start;
    struct leak leak;
    bool is_reached;
};

struct scan {
    const struct stack *process;
    ARRAY(struct live) blocks; /* ascending */
    ARRAY(size_t) unscanned;
    struct live *leader; /* the leak from which the present search has started, or NULL */
};

static void list_blocks(struct scan *scan)
{
    uint64_t used = stack_word(scan->process, ARENA_ADDRESS + offsetof(struct arena, pages_used));
    size_t count = MIN(used, ARENA_PAGES);
    AUTO_FREE struct arena_block *table = alloc_zeroed(count + 1, sizeof *table);
    stack_read(scan->process, ARENA_ADDRESS + offsetof(struct arena, blocks), table,
               count * sizeof *table);
    for (size_t page = 0; page < count; page++)
        if ((table[page].state == BLOCK_LIVE || table[page].state == BLOCK_RETIRED) &&
            arena_holds(table[page].start))
            array_push(&scan->blocks,
                       (struct live){table[page].start, {table[page], page, 1, table[page].size}});
    array_sort(scan->blocks.items, scan->blocks.count, sizeof(struct live));
}

static void reach(struct scan *scan, struct live *live)
{
    if (live->is_reached || live == scan->leader)
        return;
    live->is_reached = true;
    if (scan->leader) {
        scan->leader->leak.blocks += live->leak.blocks;
        scan->leader->leak.size += live->leak.size;
    }
    array_push(&scan->unscanned, (size_t)(live - scan->blocks.items));
}

static void scan_bytes(struct scan *scan, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + POINTER_BYTES <= size; at++) {
        uint64_t address = 0;
        memcpy(&address, bytes + at, POINTER_BYTES);
        size_t rank = arena_holds(address) ? array_rank(scan->blocks.items, scan->blocks.count,
                                                        sizeof(struct live), address)
                                           : 0;
        struct live *live = rank ? &scan->blocks.items[rank - 1] : NULL;
        if (live && address - live->start <= live->leak.block.size)
            reach(scan, live);
    }
}

static void scan_memory(struct scan *scan, uint64_t start, uint64_t end)
{
    uint8_t bytes[16 * KIB + POINTER_BYTES];
    for (; start < end; start += sizeof bytes - POINTER_BYTES)
        scan_bytes(scan, bytes,
                   stack_read(scan->process, start, bytes, MIN(end - start, sizeof bytes)));
}

static void scan_reached(struct scan *scan)
{
    while (scan->unscanned.count) {
        const struct live *live =
            &scan->blocks.items[scan->unscanned.items[--scan->unscanned.count]];
        scan_memory(scan, live->start, live->start + live->leak.block.size);
    }
}

/* Only pages that the process has written can hold a pointer. */
static bool scan_mapping(struct scan *scan, int pagemap, const struct mapping *mapping,
                         uint64_t start)
{
    if (mapping->end - start > MAPPING_LIMIT)
        return false;
    uint64_t entries[PIECE_PAGES];
    for (uint64_t page = start / ARENA_PAGE; page < mapping->end / ARENA_PAGE;) {
        size_t size = MIN(mapping->end / ARENA_PAGE - page, PIECE_PAGES) * sizeof *entries;
        if (pread(pagemap, entries, size, (off_t)(page * sizeof *entries)) != (ssize_t)size)
            return false;
        for (size_t i = 0; i < size / sizeof *entries; i++, page++)
            if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED) &&
                (mapping->shared || !(entries[i] & PAGE_OF_FILE)))
                scan_memory(scan, MAX(page * ARENA_PAGE, start),
                            MIN((page + 1) * ARENA_PAGE + POINTER_BYTES, mapping->end));
    }
    return true;
}

static bool is_root(const struct mapping *mapping)
{
    bool in_arena =
        mapping->start >= ARENA_ADDRESS && mapping->start < ARENA_HEAP + ARENA_PAGES * ARENA_PAGE;
    return !in_arena && mapping->protection & PROT_READ && strncmp(mapping->path, "[v", 2) != 0;
}

static bool scan_roots(struct scan *scan, const struct leak_roots *roots)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/pagemap", scan->process->thread);
    AUTO_CLOSE int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    array_each (live, &scan->blocks)
        if (live->leak.page < roots->first_page)
            reach(scan, live);
    scan_bytes(scan, roots->registers.data, roots->registers.size);
    array_each (mapping, &scan->process->layout.mappings) {
        bool is_stack = roots->stack_end >= mapping->start && roots->stack_end < mapping->end &&
                        strcmp(mapping->path, "[stack]") == 0;
        if (is_root(mapping) &&
            !scan_mapping(scan, pagemap, mapping, is_stack ? roots->stack_end : mapping->start))
            return false;
    }
    scan_reached(scan);
    return scan->process->layout.mappings.count;
}

void leak_scan(leak_list *leaks, const struct stack *process, const struct leak_roots *roots)
{
    struct scan scan = {process};
    list_blocks(&scan);
    if (scan.blocks.count && scan_roots(&scan, roots)) {
        array_each (live, &scan.blocks) {
            if (live->is_reached)
                continue;
            scan.leader = live;
            scan_memory(&scan, live->start, live->start + live->leak.block.size);
            scan_reached(&scan);
        }
        array_each (live, &scan.blocks)
            if (!live->is_reached)
                array_push(leaks, live->leak);
    }
    array_free(&scan.blocks);
    array_free(&scan.unscanned);
}
