/* arena.h: the checking allocator's memory, which the fuzzer reads to explain a crash.
 *
 * Each block has pages of its own and ends as near as its alignment allows to a guard page. The
 * bytes around it are canaries. Freed pages become inaccessible and are never used again.
 *
 * A short read into the padding after a block goes unnoticed. So there is a tight build too, which
 * uses the same pages and has no padding. Some correct programs fail under that one. In a third
 * build each block starts at the guard page of the one before. */
#pragma once
#include "util/base.h"

#define ARENA_LIBRARY "libslime-heap.so"
/* Its function that checks all blocks, for a process that ends without exit(). */
#define ARENA_CHECK_FUNCTION "slime_check_heap"

/* Fixed, so that a block has the same address when a run is repeated. Like the usual heap, it lies
 * between the program and the libraries. */
#define ARENA_ADDRESS     ((uint64_t)0x6800 << 32)
#define ARENA_ALIGNMENT   ((uint64_t)16)
#define ARENA_CANARY_BYTE 0xf9
#define ARENA_PAGE        ((uint64_t)4096)
#define ARENA_PAGES       ((uint64_t)1 << 21)
#define ARENA_HEAP        (ARENA_ADDRESS + GIB) /* the first of those pages */

enum block_state {
    BLOCK_NONE,
    BLOCK_LIVE,
    BLOCK_FREED,
    BLOCK_RETIRED,  /* live, and checked for the last time because the process is exiting */
    BLOCK_RETURNED, /* freed after that; it stays accessible */
};

struct arena_block {
    uint64_t start;
    uint32_t size;
    _Atomic uint32_t state;
    uint64_t allocated_by, freed_by; /* return addresses */
};

/* What the allocator finds by itself, upon which it raises SIGTRAP. */
enum arena_fault {
    ARENA_SOUND,
    ARENA_CANARY, /* the address is the overwritten byte nearest to the block */
    ARENA_DOUBLE_FREE,
    ARENA_INVALID_FREE,
};

/* At ARENA_ADDRESS. */
struct arena {
    uint64_t fault, fault_address;
    _Atomic uint64_t pages_used, blocks_live;
    uint64_t least_size; /* smaller blocks go unchecked; only the fuzzer sets it */
    uint64_t sole_size;  /* if not 0, so do all but those that are one byte smaller than this */
    uint64_t is_full;    /* some block has gone unchecked for want of room */
    struct arena_block blocks[ARENA_PAGES]; /* by the page in which they start */
};

static inline bool arena_holds(uint64_t address)
{
    return address - ARENA_HEAP < ARENA_PAGES * ARENA_PAGE;
}

static inline uint64_t arena_page(uint64_t address)
{
    return (address - ARENA_HEAP) / ARENA_PAGE;
}

/* The memory that is accessible while a block lives. */
struct arena_pages {
    uint64_t start, end;
};

static inline struct arena_pages arena_block_pages(const struct arena_block *block)
{
    return (struct arena_pages){block->start / ARENA_PAGE * ARENA_PAGE,
                                ROUND_UP(block->start + block->size, ARENA_PAGE)};
}

/* The first blocks keep their content when they are freed, so that a run can go on past a use of
 * one. */
static inline bool arena_keeps_content(const struct arena_block *block)
{
    return block->start + block->size < ARENA_HEAP + 128 * MIB;
}
