/* allocator.c: the checking allocator (arena.h), a library that is preloaded into the target.
 * C++'s operators come here through malloc() and free(). It takes no lock, so fork() is safe. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "forkserver/heap/arena.h"

#ifndef LEAST_ALIGNMENT
#define LEAST_ALIGNMENT ARENA_ALIGNMENT
#endif
#define CANARY      0xf9
#define CANARY_SPAN ((uint64_t)64) /* at most this many before a block */
/* Past these, blocks come unchecked from the C library. Each live block takes two of the 65,530
 * mappings that a process may have. */
#define LIVE_LIMIT 28000
#define SIZE_LIMIT (256 * MIB)

#define CALLER   ((uint64_t)__builtin_return_address(0))
#define RESERVED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* An allocator has no other place for its state. */
static struct arena *arena;
static void *first_break;
static bool delegated;

/* Declares `name` as the C library's function. */
#define NEXT(name, function)                                                                       \
    static __typeof__(function) *name; /* NOLINT(bugprone-macro-parentheses) */                    \
    if (!(name))                                                                                   \
    (name) = (__typeof__(function) *)dlsym(RTLD_NEXT, #function)

/* The first call comes before any second thread, since creating one allocates. */
static bool is_open(void)
{
    if (first_break)
        return arena;
    first_break = sbrk(0);
    void *wanted = (void *)ARENA_ADDRESS;
    size_t size = ARENA_HEAP - ARENA_ADDRESS + ARENA_PAGES * ARENA_PAGE;
    if (mmap(wanted, size, PROT_NONE, RESERVED | MAP_FIXED_NOREPLACE, -1, 0) == wanted &&
        mprotect(wanted, sizeof *arena, PROT_READ | PROT_WRITE) == 0)
        arena = wanted;
    return arena;
}

_Noreturn static void fail(enum arena_fault fault, const void *address)
{
    arena->fault_address = (uint64_t)address;
    arena->fault = fault;
    signal(SIGABRT, SIG_DFL);
    abort();
}

static uint8_t *first_canary(const struct arena_block *block)
{
    return (uint8_t *)(block->start - MIN(block->start % ARENA_PAGE, CANARY_SPAN));
}

static uint8_t *guard_page(const struct arena_block *block)
{
    return (uint8_t *)ROUND_UP(block->start + block->size, ARENA_PAGE);
}

static void check_canaries(const struct arena_block *block)
{
    const uint8_t *start = (const uint8_t *)block->start;
    for (const uint8_t *at = start + block->size; at < guard_page(block); at++)
        if (*at != CANARY)
            fail(ARENA_CANARY, at);
    for (const uint8_t *at = start; at-- > first_canary(block);)
        if (*at != CANARY)
            fail(ARENA_CANARY, at);
}

/* Returns zeroed memory, or NULL if the block has to go unchecked. */
static void *allocate_checked(size_t size, size_t alignment, uint64_t caller)
{
    if (!is_open() || size > SIZE_LIMIT || alignment > ARENA_PAGE ||
        arena->blocks_live >= LIVE_LIMIT || size < arena->least_size)
        return NULL;
    uint64_t span = ROUND_UP(size, alignment), bytes = ROUND_UP(span, ARENA_PAGE);
    uint64_t pages = bytes / ARENA_PAGE + 1, page = atomic_fetch_add(&arena->pages_used, pages);
    uint8_t *base = (uint8_t *)(ARENA_HEAP + page * ARENA_PAGE), *start = base + bytes - span;
    if (page + pages > ARENA_PAGES || mprotect(base, bytes, PROT_READ | PROT_WRITE))
        return NULL;
    struct arena_block *block = &arena->blocks[page];
    block->start = (uint64_t)start;
    block->size = (uint32_t)size;
    block->allocated_by = caller;
    memset(first_canary(block), CANARY, (size_t)(start - first_canary(block)));
    memset(start + size, CANARY, span - size);
    arena->blocks_live++;
    block->state = BLOCK_LIVE;
    return start;
}

static void *allocate(size_t size, size_t alignment, uint64_t caller)
{
    alignment = MAX(alignment, LEAST_ALIGNMENT);
    void *memory = alignment & (alignment - 1) ? NULL : allocate_checked(size, alignment, caller);
    if (memory)
        return memory;
    delegated = true;
    NEXT(next, memalign);
    return next(alignment, size);
}

/* The block that starts at `memory`, or NULL if that may be one of the C library's. */
static struct arena_block *find_block(const void *memory)
{
    uint64_t address = (uint64_t)memory;
    if (!is_open() || (!arena_holds(address) && (delegated || sbrk(0) != first_break)))
        return NULL;
    if (!arena_holds(address) || arena->blocks[arena_page(address)].start != address)
        fail(ARENA_INVALID_FREE, memory);
    struct arena_block *block = &arena->blocks[arena_page(address)];
    if (block->state == BLOCK_FREED)
        fail(ARENA_DOUBLE_FREE, memory);
    return block;
}

static void release(struct arena_block *block, uint64_t caller)
{
    if (!atomic_compare_exchange_strong(&block->state, &(uint32_t){BLOCK_LIVE}, BLOCK_FREED))
        return;
    check_canaries(block);
    block->freed_by = caller;
    arena->blocks_live--;
    uint64_t base = block->start / ARENA_PAGE * ARENA_PAGE;
    (void)!mmap((void *)base, (uint64_t)guard_page(block) - base, PROT_NONE, RESERVED | MAP_FIXED,
                -1, 0);
}

void *malloc(size_t size)
{
    return allocate(size, LEAST_ALIGNMENT, CALLER);
}

void *calloc(size_t count, size_t size)
{
    size_t total;
    void *memory = __builtin_mul_overflow(count, size, &total)
                       ? NULL
                       : allocate_checked(total, LEAST_ALIGNMENT, CALLER);
    if (memory)
        return memory;
    delegated = true;
    NEXT(next, calloc);
    return next(count, size);
}

void free(void *memory)
{
    struct arena_block *block = memory ? find_block(memory) : NULL;
    if (block) {
        release(block, CALLER);
    } else if (memory) {
        NEXT(next, free);
        next(memory);
    }
}

/* The block always moves, so that any pointer kept to the old one faults. */
void *realloc(void *memory, size_t size)
{
    if (!memory)
        return allocate(size, LEAST_ALIGNMENT, CALLER);
    struct arena_block *block = find_block(memory);
    if (!block) {
        NEXT(next, realloc);
        return next(memory, size);
    }
    void *moved = size ? allocate(size, LEAST_ALIGNMENT, CALLER) : NULL;
    if (moved)
        memcpy(moved, memory, MIN(size, block->size));
    if (moved || !size)
        release(block, CALLER);
    return moved;
}

void *memalign(size_t alignment, size_t size)
{
    return allocate(size, alignment, CALLER);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate(size, alignment, CALLER);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate(size, alignment, CALLER);
    if (block)
        *memory = block;
    return block ? 0 : ENOMEM;
}

void *valloc(size_t size)
{
    return allocate(size, ARENA_PAGE, CALLER);
}

void *pvalloc(size_t size)
{
    return allocate(MAX(size, ROUND_UP(size, ARENA_PAGE)), ARENA_PAGE, CALLER);
}

size_t malloc_usable_size(void *memory)
{
    if (arena && arena_holds((uint64_t)memory))
        return arena->blocks[arena_page((uint64_t)memory)].size;
    NEXT(next, malloc_usable_size);
    return next(memory);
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
