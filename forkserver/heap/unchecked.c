#include "forkserver/heap/unchecked.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "forkserver/agent/base/sys.h"
#include "forkserver/heap/bytes.h"

#define START ((uint64_t)0x6810 << 32)
#define ROOM  (64 * GIB)
/* A piece of this size or more gives its pages back when it is freed. */
#define LARGE (256 * KIB)

/* Just before a block, inside a piece whose size is a power of two. */
struct header {
    uint32_t piece; /* its offset from START, in units of this struct */
    uint32_t class; /* the logarithm of its size */
    uint64_t size;
};

static _Atomic uint64_t used;
/* For each class, the first of a list of pieces, and in the high half a count of its changes. */
static _Atomic uint64_t spare[64];

static uint32_t *piece_at(uint32_t piece)
{
    return (uint32_t *)(START + piece * sizeof(struct header));
}

static uint64_t with_first(uint64_t list, uint32_t piece)
{
    return ((list >> 32) + 1) << 32 | piece;
}

static uint32_t take_spare(uint32_t class)
{
    uint64_t list = spare[class];
    while ((uint32_t)list && !atomic_compare_exchange_weak(
                                 &spare[class], &list, with_first(list, *piece_at((uint32_t)list))))
        continue;
    return (uint32_t)list;
}

/* Small pieces are cut from mappings of size LARGE. Gives 0 if there is no memory. */
static uint32_t make_piece(uint32_t class)
{
    uint64_t size = (uint64_t)1 << class, mapped = MAX(size, LARGE);
    uint64_t offset = LARGE + atomic_fetch_add(&used, mapped);
    if (offset + mapped > ROOM || sys(SYS_mmap, START + offset, mapped, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) < 0)
        return 0;
    for (uint64_t other = offset + size; other < offset + mapped; other += size) {
        struct header *header = (struct header *)(START + other);
        *header = (struct header){(uint32_t)(other / sizeof *header), class};
        unchecked_release(header + 1);
    }
    return (uint32_t)(offset / sizeof(struct header));
}

void *unchecked_allocate(size_t size, size_t alignment, bool zeroed)
{
    alignment = MAX(alignment, sizeof(struct header));
    if (size > ROOM / 4 || alignment > ROOM / 4)
        return NULL;
    uint32_t class = 64 - (uint32_t)__builtin_clzl(size + alignment - !!size);
    uint32_t piece = take_spare(class) ?: make_piece(class);
    if (!piece)
        return NULL;
    struct header *block = (struct header *)ROUND_UP((uint64_t)piece_at(piece) + 1, alignment);
    block[-1] = (struct header){piece, class, size};
    if (zeroed && (uint64_t)1 << class < LARGE)
        bytes_fill(block, 0, size);
    return block;
}

bool unchecked_holds(const void *memory)
{
    return (uint64_t)memory - (START + LARGE) < MIN(used, ROOM);
}

void unchecked_release(void *memory)
{
    struct header header = ((struct header *)memory)[-1];
    if ((uint64_t)1 << header.class >= LARGE)
        sys(SYS_madvise, piece_at(header.piece), (uint64_t)1 << header.class, MADV_DONTNEED);
    uint64_t list = spare[header.class];
    do
        *piece_at(header.piece) = (uint32_t)list;
    while (
        !atomic_compare_exchange_weak(&spare[header.class], &list, with_first(list, header.piece)));
}

size_t unchecked_size(const void *memory)
{
    return ((const struct header *)memory)[-1].size;
}
