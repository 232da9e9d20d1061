/* allocator.c: the checking allocator (arena.h). It takes no lock, so fork() is safe. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "forkserver/agent/base/sys.h"
#include "forkserver/heap/arena.h"
#include "forkserver/heap/blocks.h"
#include "forkserver/heap/bytes.h"
#include "forkserver/heap/unchecked.h"

#ifndef LEAST_ALIGNMENT
#define LEAST_ALIGNMENT ARENA_ALIGNMENT
#endif
#ifndef GUARD_IN_FRONT
#define GUARD_IN_FRONT false
#endif
#define CANARY_SPAN ((uint64_t)64) /* at most this many before a block */
/* Past these, blocks go unchecked. Each live one takes two of the 65,530 mappings that a process
 * may have. */
#define LIVE_LIMIT 28000
#define SIZE_LIMIT (256 * MIB)

#define RESERVED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* Of jemalloc, tcmalloc and mimalloc, which have more ways to make a block than entries.c. Any of
 * them may be there if the library is only mapped. */
#pragma weak __errno_location
__attribute__((weak)) void mallctl(void), tc_version(void), mi_version(void);

/* An allocator has no other place for its state. */
static struct arena *arena;
static long first_break;

/* The first call comes before any second thread, since creating one allocates. */
void blocks_open(void)
{
    if (first_break)
        return;
    first_break = sys(SYS_brk, 0);
    size_t size = ARENA_HEAP - ARENA_ADDRESS + ARENA_PAGES * ARENA_PAGE;
    long mapped =
        sys(SYS_mmap, ARENA_ADDRESS, size, PROT_NONE, RESERVED | MAP_FIXED_NOREPLACE, -1, 0);
    /* A program may have the library both preloaded and implanted. */
    if ((mapped == (long)ARENA_ADDRESS || mapped == -EEXIST) &&
        sys(SYS_mprotect, ARENA_ADDRESS, sizeof *arena, PROT_READ | PROT_WRITE) == 0)
        arena = (struct arena *)ARENA_ADDRESS;
    /* The first block too has a guard page before it. */
    if (arena && !arena->pages_used)
        arena->pages_used = 1;
}

/* It returns only if a tracer lets the run go on. */
static void report(enum arena_fault fault, const void *address)
{
    arena->fault_address = (uint64_t)address;
    arena->fault = fault;
    __asm__ volatile("int3" ::: "memory");
    arena->fault = ARENA_SOUND;
}

static uint8_t *first_canary(const struct arena_block *block)
{
    return (uint8_t *)(block->start - MIN(block->start % ARENA_PAGE, CANARY_SPAN));
}

static uint8_t *end_of_canaries(const struct arena_block *block)
{
    return (uint8_t *)arena_block_pages(block).end;
}

static void check_canaries(const struct arena_block *block)
{
    const uint8_t *start = (const uint8_t *)block->start;
    for (const uint8_t *at = start + block->size; at < end_of_canaries(block); at++)
        if (*at != ARENA_CANARY_BYTE) {
            report(ARENA_CANARY, at);
            return;
        }
    for (const uint8_t *at = start; at-- > first_canary(block);)
        if (*at != ARENA_CANARY_BYTE) {
            report(ARENA_CANARY, at);
            return;
        }
}

/* Returns zeroed memory, or NULL if the block has to go unchecked. */
static void *allocate_checked(size_t size, size_t alignment, uint64_t caller)
{
    if (!arena || size > SIZE_LIMIT || alignment > ARENA_PAGE || size < arena->least_size ||
        (arena->sole_size && size + 1 != arena->sole_size))
        return NULL;
    if (arena->blocks_live >= LIVE_LIMIT || arena->pages_used >= ARENA_PAGES) {
        arena->is_full = true;
        return NULL;
    }
    uint64_t span = ROUND_UP(size, alignment), bytes = ROUND_UP(span, ARENA_PAGE);
    uint64_t pages = bytes / ARENA_PAGE + 1, page = atomic_fetch_add(&arena->pages_used, pages);
    uint8_t *base = (uint8_t *)(ARENA_HEAP + page * ARENA_PAGE);
    uint8_t *start = GUARD_IN_FRONT ? base : base + bytes - span;
    if (page + pages > ARENA_PAGES || sys(SYS_mprotect, base, bytes, PROT_READ | PROT_WRITE))
        return NULL;
    struct arena_block *block = &arena->blocks[page];
    block->start = (uint64_t)start;
    block->size = (uint32_t)size;
    block->allocated_by = caller;
    bytes_fill(first_canary(block), ARENA_CANARY_BYTE, (size_t)(start - first_canary(block)));
    bytes_fill(start + size, ARENA_CANARY_BYTE, (size_t)(end_of_canaries(block) - start) - size);
    arena->blocks_live++;
    block->state = BLOCK_LIVE;
    return start;
}

void *blocks_allocate(size_t size, size_t alignment, bool zeroed, uint64_t caller)
{
    blocks_open();
    alignment = MAX(alignment, LEAST_ALIGNMENT);
    return allocate_checked(size, alignment, caller) ?: unchecked_allocate(size, alignment, zeroed);
}

static struct arena_block *block_at(const void *memory)
{
    uint64_t address = (uint64_t)memory;
    struct arena_block *block =
        arena && arena_holds(address) ? &arena->blocks[arena_page(address)] : NULL;
    return block && block->start == address ? block : NULL;
}

static bool may_be_anothers(const void *memory)
{
    return !arena_holds((uint64_t)memory) && (!__errno_location || mallctl || tc_version ||
                                              mi_version || sys(SYS_brk, 0) != first_break);
}

/* Whether `memory` is a block of ours that may be freed. */
static bool check_live(const void *memory)
{
    blocks_open();
    const struct arena_block *block = block_at(memory);
    if (unchecked_holds(memory) || (block && block->state != BLOCK_FREED))
        return true;
    if (arena && !may_be_anothers(memory))
        report(block ? ARENA_DOUBLE_FREE : ARENA_INVALID_FREE, memory);
    return false;
}

static void release(struct arena_block *block, uint64_t caller)
{
    if (!atomic_compare_exchange_strong(&block->state, &(uint32_t){BLOCK_LIVE}, BLOCK_FREED)) {
        atomic_compare_exchange_strong(&block->state, &(uint32_t){BLOCK_RETIRED}, BLOCK_RETURNED);
        return;
    }
    check_canaries(block);
    block->freed_by = caller;
    arena->blocks_live--;
    struct arena_pages pages = arena_block_pages(block);
    if (arena_keeps_content(block))
        sys(SYS_mprotect, pages.start, pages.end - pages.start, PROT_NONE);
    else
        sys(SYS_mmap, pages.start, pages.end - pages.start, PROT_NONE, RESERVED | MAP_FIXED, -1, 0);
}

void blocks_release(void *memory, uint64_t caller)
{
    if (unchecked_holds(memory))
        unchecked_release(memory);
    else if (check_live(memory))
        release(block_at(memory), caller);
}

/* The block always moves, so that any pointer kept to the old one faults. */
void *blocks_resize(void *memory, size_t size, size_t alignment, bool zeroed, uint64_t caller)
{
    if (!check_live(memory))
        return NULL;
    void *moved = size ? blocks_allocate(size, alignment, zeroed, caller) : NULL;
    if (moved)
        bytes_copy(moved, memory, MIN(size, blocks_size(memory)));
    if (moved || !size)
        blocks_release(memory, caller);
    return moved;
}

size_t blocks_size(const void *memory)
{
    const struct arena_block *block = block_at(memory);
    return block ? block->size : unchecked_holds(memory) ? unchecked_size(memory) : 0;
}

/* Blocks that are never freed have their canaries checked too. */
void check_at_exit(void) __asm__(ARENA_CHECK_FUNCTION);
__attribute__((destructor)) void check_at_exit(void)
{
    uint64_t pages = arena ? MIN(arena->pages_used, ARENA_PAGES) : 0;
    for (struct arena_block *block = pages ? arena->blocks : NULL; pages--; block++)
        if (block->state == BLOCK_LIVE &&
            atomic_compare_exchange_strong(&block->state, &(uint32_t){BLOCK_LIVE}, BLOCK_RETIRED))
            check_canaries(block);
}
