#include "forkserver/heap/blocks.h"

#include "forkserver/agent/base/sys.h"
#include "forkserver/heap/fast/shadow.h"

#define PAGE_BYTES   (4 * KIB)
#define GRAIN        ((size_t)16)
#define FINE_CLASSES 16 /* one grain apart; above them there are four to each doubling */
#define SIZE_LIMIT   (256 * MIB)

#define MOST_RED_ZONE KIB
/* Poison costs time twice, as it is written and as it is reset. So a large block gets it only at
 * its start when it is freed, and for some way past its end. */
#define FREED_POISON (16 * KIB)
#define TAIL_POISON  (2 * KIB)
#define WIPED_SIZE   (256 * KIB) /* of a block that is used again, and may have been a stack */

#define POISON_AHEAD (4 * KIB) /* of the last block, and before the first */

#define QUARANTINE_SIZE  (2 * MIB)
#define QUARANTINE_LEAST 4 /* blocks, however large */

/* A smaller block moves whenever it is resized, so that a pointer kept to the old one shows. */
#define RESIZED_IN_PLACE (4 * KIB)

/* After so many tries the lock's owner is taken to be a thread that a fork has left behind. */
#define LOCK_PATIENCE (1 << 20)

/* What is too large for the heap, or comes when that is full, is a mapping, and goes unchecked.
 * This lies at its start. */
struct fast_giant {
    struct fast_giant *next;
    uint64_t start, size, mapped;
};

typedef uint8_t grain __attribute__((vector_size(GRAIN), aligned(1), may_alias));

/* In the file, so that mapping that is enough. */
static bool is_open __attribute__((section(".data")));

void blocks_open(void)
{
    if (is_open)
        return;
    sys(SYS_mmap, SHADOW_ADDRESS, SHADOW_SIZE, PROT_READ | PROT_WRITE, SHADOW_MAP_FLAGS, -1, 0);
    sys(SYS_mmap, FAST_HEAP_ADDRESS, FAST_HEAP_SIZE, PROT_READ | PROT_WRITE, SHADOW_MAP_FLAGS, -1,
        0);
    /* One touch would dirty 512 pages. */
    sys(SYS_madvise, SHADOW_ADDRESS, SHADOW_SIZE, MADV_NOHUGEPAGE);
    sys(SYS_madvise, FAST_HEAP_ADDRESS, FAST_HEAP_SIZE, MADV_NOHUGEPAGE);
    is_open = true;
}

static void lock(void)
{
    blocks_open();
    for (int tries = 0;
         __atomic_exchange_n(&FAST_HEAP->lock, 1, __ATOMIC_ACQUIRE) && tries < LOCK_PATIENCE;
         tries++)
        __builtin_ia32_pause();
}

static void unlock(void)
{
    __atomic_store_n(&FAST_HEAP->lock, 0, __ATOMIC_RELEASE);
}

/* May write up to a grain more. */
static void fill(uint8_t *to, uint8_t value, size_t size)
{
    if (size > 16 * GRAIN) {
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(value) : "memory");
        return;
    }
    for (size_t done = 0; done < size; done += GRAIN)
        *(grain *)(to + done) = (grain){0} + value;
}

static uint32_t class_of(size_t size)
{
    if (size <= FINE_CLASSES * GRAIN)
        return (uint32_t)((size + GRAIN - 1) / GRAIN);
    uint32_t shift = 61 - (uint32_t)__builtin_clzl(size - 1);
    return FINE_CLASSES + 1 + (shift - 6) * 4 + (uint32_t)((size - 1) >> shift) - 4;
}

static size_t capacity_of(uint32_t class)
{
    if (class <= FINE_CLASSES)
        return class * GRAIN;
    uint32_t step = class - FINE_CLASSES - 1;
    return (size_t)(step % 4 + 5) << (step / 4 + 6);
}

static size_t red_zone_of(size_t capacity)
{
    return MIN(MAX(capacity / 8 / GRAIN * GRAIN, LEAST_RED_ZONE), MOST_RED_ZONE);
}

static void set_size(struct fast_block *block, size_t size)
{
    size_t capacity = capacity_of(block->class);
    size_t tail = MIN(capacity + red_zone_of(capacity) - size, TAIL_POISON);
    uint8_t *end = shadow_of(fast_block_start(block) + size);
    *(grain *)end = (grain){0} + POISON_HEAP;
    fill(end + tail % GRAIN, POISON_HEAP, tail - tail % GRAIN);
    block->size = (uint32_t)size;
}

/* Before a block grows to `size`. */
static void clear_tail(const struct fast_block *block, size_t size)
{
    if (size > block->size)
        fill(shadow_of(fast_block_start(block) + block->size), 0,
             MIN(size - block->size, TAIL_POISON));
}

/* The word before a block holds its index, which saves the search unless it is overwritten. */
static uint32_t *hint_of(uint64_t start)
{
    return (uint32_t *)start - 1;
}

static void paint(uint64_t from, uint64_t to, uint8_t poison)
{
    if (from < to)
        fill(shadow_of(FAST_BLOCKS_START + from), poison, to - from);
}

static struct fast_block *make_block(uint32_t class, size_t alignment)
{
    struct fast_heap *heap = FAST_HEAP;
    size_t capacity = capacity_of(class), red_zone = red_zone_of(capacity);
    size_t before = heap->count ? red_zone - LEAST_RED_ZONE : POISON_AHEAD;
    uint64_t offset = (heap->used + before + alignment - 1) & -alignment, end = offset + capacity;
    if (end + 2 * POISON_AHEAD > FAST_BLOCKS_SIZE ||
        (uint64_t)&heap->blocks[heap->count + 2] > FAST_BLOCKS_START)
        return NULL;
    paint(MAX(heap->poisoned, offset - MIN(offset, POISON_AHEAD)), offset, POISON_HEAP);
    paint(offset, MIN(end, heap->poisoned), 0);
    if (heap->poisoned < end + POISON_AHEAD) {
        paint(MAX(heap->poisoned, end), end + POISON_AHEAD + KIB, POISON_HEAP);
        heap->poisoned = end + POISON_AHEAD + KIB;
    }
    heap->used = end + red_zone;
    struct fast_block *block = &heap->blocks[heap->count + 1];
    block->offset = (uint32_t)offset;
    block->class = class;
    *hint_of(fast_block_start(block)) = ++heap->count;
    return block;
}

static struct fast_block *take_spare(uint32_t class, size_t size, size_t alignment, bool zeroed)
{
    uint32_t *spare = &FAST_HEAP->spare[class];
    struct fast_block *block = &FAST_HEAP->blocks[*spare];
    if (!*spare || block->offset & (alignment - 1))
        return NULL;
    *spare = block->next;
    fill(shadow_of(fast_block_start(block)), 0, MIN(size, WIPED_SIZE));
    clear_tail(block, size);
    if (zeroed)
        fill((uint8_t *)fast_block_start(block), 0, size);
    return block;
}

static void *map_giant(size_t size, size_t alignment)
{
    size_t mapped;
    if (__builtin_add_overflow(size, alignment + PAGE_BYTES, &mapped))
        return NULL;
    long address =
        sys(SYS_mmap, 0, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (address < 0)
        return NULL;
    struct fast_giant *giant = (struct fast_giant *)address;
    uint64_t start = ((uint64_t)(giant + 1) + alignment - 1) & -alignment;
    *giant = (struct fast_giant){FAST_HEAP->giants, start, size, mapped};
    FAST_HEAP->giants = giant;
    return (void *)start;
}

/* The link that leads to it, or the NULL that ends the list. */
static struct fast_giant **find_giant(const void *memory)
{
    struct fast_giant **link = &FAST_HEAP->giants;
    while (*link && (*link)->start != (uint64_t)memory)
        link = &(*link)->next;
    return link;
}

void *blocks_allocate(size_t size, size_t alignment, bool zeroed, uint64_t caller)
{
    alignment = MAX(alignment, GRAIN);
    struct fast_block *block = NULL;
    lock();
    if (size <= SIZE_LIMIT && alignment <= SIZE_LIMIT) {
        uint32_t class = class_of(size);
        block = take_spare(class, size, alignment, zeroed) ?: make_block(class, alignment);
    }
    if (block) {
        set_size(block, size);
        block->allocated_by = caller;
        block->freed_by = 0;
    }
    void *memory = block ? (void *)fast_block_start(block) : map_giant(size, alignment);
    unlock();
    return memory;
}

static struct fast_block *find_live(const void *memory)
{
    uint64_t start = (uint64_t)memory;
    if (!fast_heap_holds(start) || !fast_heap_holds(start - GRAIN))
        return NULL;
    struct fast_block *blocks = FAST_HEAP->blocks;
    uint32_t index = *hint_of(start);
    if (index > FAST_HEAP->count || fast_block_start(&blocks[index]) != start)
        index = fast_heap_find(start);
    struct fast_block *block = &blocks[index];
    return fast_block_start(block) == start && !block->freed_by ? block : NULL;
}

static void quarantine(struct fast_block *block)
{
    struct fast_heap *heap = FAST_HEAP;
    uint32_t index = (uint32_t)(block - heap->blocks);
    *(heap->waiting_count++ ? &heap->blocks[heap->newest].next : &heap->oldest) = index;
    heap->newest = index;
    heap->waiting_size += capacity_of(block->class) + LEAST_RED_ZONE;
    while (heap->waiting_size > QUARANTINE_SIZE && heap->waiting_count > QUARANTINE_LEAST) {
        struct fast_block *oldest = &heap->blocks[index = heap->oldest];
        heap->oldest = oldest->next;
        heap->waiting_count--;
        heap->waiting_size -= capacity_of(oldest->class) + LEAST_RED_ZONE;
        oldest->next = heap->spare[oldest->class];
        heap->spare[oldest->class] = index;
    }
}

void blocks_release(void *memory, uint64_t caller)
{
    lock();
    struct fast_block *block = find_live(memory);
    struct fast_giant **link = block ? NULL : find_giant(memory);
    if (block) {
        block->freed_by = caller;
        fill(shadow_of((uint64_t)memory), POISON_HEAP, MIN(block->size, FREED_POISON));
        quarantine(block);
    } else if (*link) {
        struct fast_giant *giant = *link;
        *link = giant->next;
        sys(SYS_munmap, giant, giant->mapped);
    } else {
        __asm__ volatile("nopl %c2(%%rax)" ::"D"(memory), "S"(caller), "i"(BAD_FREE_MARK)
                         : "memory");
    }
    unlock();
}

size_t blocks_size(const void *memory)
{
    lock();
    const struct fast_block *block = find_live(memory);
    const struct fast_giant *giant = block ? NULL : *find_giant(memory);
    size_t size = block ? block->size : giant ? giant->size : 0;
    unlock();
    return size;
}

void *blocks_resize(void *memory, size_t size, size_t alignment, bool zeroed, uint64_t caller)
{
    size_t old_size = blocks_size(memory);
    struct fast_block *block = old_size >= RESIZED_IN_PLACE && !zeroed ? find_live(memory) : NULL;
    if (block && size >= old_size && size <= capacity_of(block->class)) {
        clear_tail(block, size);
        set_size(block, size);
        return memory;
    }
    void *moved = size ? blocks_allocate(size, alignment, zeroed, caller) : NULL;
    if (size && !moved)
        return NULL;
    void *to = moved;
    const void *from = memory;
    size_t count = MIN(size, old_size);
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    blocks_release(memory, caller);
    return moved;
}
