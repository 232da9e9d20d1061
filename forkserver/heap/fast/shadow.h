/* shadow.h: the memory of the fast checks, which their allocator, the translator and its runtime
 * share. Freestanding.
 *
 * Each byte has a byte of shadow, found by the low half of its address, that is zero while the
 * byte may be used. Addresses 4 GiB apart share theirs, so poison only calls for a closer look. */
#pragma once
#include <sys/mman.h>

#include "util/base.h"

/* Within reach of a 32-bit displacement. An access may run over the end. */
#define SHADOW_ADDRESS ((uint64_t)0x7fff8000)
#define SHADOW_SIZE    (4 * GIB + 64 * KIB)

/* The low halves of the blocks' addresses are those of no program, library or first stack. */
#define FAST_HEAP_ADDRESS ((uint64_t)0x6900 << 32)
#define FAST_BLOCKS_START (FAST_HEAP_ADDRESS + 0x60000000)
#define FAST_BLOCKS_SIZE  (2 * GIB)
#define FAST_HEAP_SIZE    (FAST_BLOCKS_START + FAST_BLOCKS_SIZE - FAST_HEAP_ADDRESS)

#define SHADOW_MAP_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE)

enum poison {
    POISON_HEAP = 1, /* around a block, or in a freed one */
    /* A slot of a stack frame starts with one of these, and goes on with POISON_SLOT. */
    POISON_CANARY = 0xfd,
    POISON_RETURN = 0xfe,
    POISON_SLOT = 0xff,
};

#define CANARY_OFFSET 0x28 /* of a thread's own, from its pointer */

/* The allocator runs `nopl BAD_FREE_MARK(%rax)`, with a pointer that it cannot free in rdi and the
 * caller in rsi. */
#define BAD_FREE_MARK 0x51adef4e

#define LEAST_RED_ZONE   ((size_t)32)
#define FAST_CLASS_COUNT 96

struct fast_block {
    uint32_t offset; /* from FAST_BLOCKS_START */
    uint32_t size;
    uint32_t next; /* in the quarantine or among the spare ones: an index, or 0 */
    uint32_t class;
    uint64_t allocated_by, freed_by; /* return addresses; the second is 0 while it is live */
};

/* At FAST_HEAP_ADDRESS. */
struct fast_heap {
    uint32_t lock;
    uint32_t count;          /* of blocks */
    uint64_t used, poisoned; /* how far their memory is */
    uint32_t oldest, newest, waiting_count;
    uint64_t waiting_size; /* those four are the quarantine */
    uint32_t spare[FAST_CLASS_COUNT];
    struct fast_giant *giants;
    struct fast_block blocks[]; /* ascending, from index 1 on */
};

#define FAST_HEAP ((struct fast_heap *)FAST_HEAP_ADDRESS)

static inline uint8_t *shadow_of(uint64_t address)
{
    return (uint8_t *)(SHADOW_ADDRESS + (uint32_t)address);
}

/* The shadow of a whole slot. */
static inline uint64_t poison_word(enum poison first)
{
    return ~(uint64_t)UINT8_MAX | first;
}

static inline bool fast_heap_holds(uint64_t address)
{
    return address - FAST_BLOCKS_START < FAST_BLOCKS_SIZE;
}

static inline uint64_t fast_block_start(const struct fast_block *block)
{
    return FAST_BLOCKS_START + block->offset;
}

/* The index of the last block that starts at or before `address`, or 0. */
static inline uint32_t fast_heap_find(uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = FAST_HEAP->count; low < high;) {
        uint32_t middle = high - (high - low) / 2;
        if (fast_block_start(&FAST_HEAP->blocks[middle]) <= address)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
