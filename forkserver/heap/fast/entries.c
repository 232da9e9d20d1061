/* entries.c: the names under which programs call the allocator of blocks.h: those of C and C++, and
 * jemalloc's own, whose blocks may go to free(). */
#include <errno.h>

#include "forkserver/heap/fast/blocks.h"

#define PAGE_BYTES (4 * KIB)
#define CALLER     ((uint64_t)__builtin_return_address(0))

#define JEMALLOC_ALIGNMENT(flags) ((size_t)1 << ((flags)&63))
#define JEMALLOC_ZEROES(flags)    ((flags)&64)

/* Starts the definition of a function that programs know as `name`. */
#define ENTRY(result, name, ...)                                                                   \
    result entry_##name(__VA_ARGS__) __asm__(#name);                                               \
    result entry_##name(__VA_ARGS__)
/* Another name for it. Any further arguments are ignored. */
#define ALIAS(name, other)                                                                         \
    __asm__(".globl " #other "\n.type " #other ", @function\n.set " #other ", " #name)

/* Both are missing where the library is only mapped. */
#pragma weak __errno_location
void throw_bad_alloc(void) __asm__("_ZSt17__throw_bad_allocv") __attribute__((weak));

/* A program that allocates nothing before its snapshot needs the shadow too. */
__attribute__((constructor)) static void open_early(void)
{
    blocks_open();
}

static void *or_errno(void *memory)
{
    if (!memory && __errno_location)
        errno = ENOMEM;
    return memory;
}

static void *or_throw(void *memory)
{
    if (!memory)
        throw_bad_alloc();
    return memory;
}

static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static void *allocate_aligned(size_t alignment, size_t size, uint64_t caller)
{
    size_t power = 1;
    while (power < alignment && power < GIB)
        power *= 2;
    return or_errno(blocks_allocate(size, power, false, caller));
}

ENTRY(void *, malloc, size_t size)
{
    return or_errno(blocks_allocate(size, 0, false, CALLER));
}
ALIAS(malloc, _ZnwmRKSt9nothrow_t);
ALIAS(malloc, _ZnamRKSt9nothrow_t);

ENTRY(void *, calloc, size_t count, size_t size)
{
    return or_errno(blocks_allocate(product(count, size), 0, true, CALLER));
}

ENTRY(void, free, void *memory)
{
    if (memory)
        blocks_release(memory, CALLER);
}
ALIAS(free, cfree);
ALIAS(free, free_sized);
ALIAS(free, free_aligned_sized);
ALIAS(free, dallocx);
ALIAS(free, sdallocx);
#define DELETE_ALIASES(arguments)                                                                  \
    ALIAS(free, _ZdlPv##arguments);                                                                \
    ALIAS(free, _ZdaPv##arguments)
DELETE_ALIASES();
DELETE_ALIASES(m);
DELETE_ALIASES(RKSt9nothrow_t);
DELETE_ALIASES(St11align_val_t);
DELETE_ALIASES(mSt11align_val_t);
DELETE_ALIASES(St11align_val_tRKSt9nothrow_t);

static void *resize(void *memory, size_t size, uint64_t caller)
{
    void *moved = memory ? blocks_resize(memory, size, 0, false, caller)
                         : blocks_allocate(size, 0, false, caller);
    return size ? or_errno(moved) : moved;
}

ENTRY(void *, realloc, void *memory, size_t size)
{
    return resize(memory, size, CALLER);
}

ENTRY(void *, reallocarray, void *memory, size_t count, size_t size)
{
    return resize(memory, product(count, size), CALLER);
}

ENTRY(void *, memalign, size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER);
}
ALIAS(memalign, aligned_alloc);

ENTRY(int, posix_memalign, void **memory, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = blocks_allocate(size, alignment, false, CALLER);
    if (block)
        *memory = block;
    return block ? 0 : ENOMEM;
}

ENTRY(void *, valloc, size_t size)
{
    return allocate_aligned(PAGE_BYTES, size, CALLER);
}

ENTRY(void *, pvalloc, size_t size)
{
    return allocate_aligned(PAGE_BYTES, MAX(size, ROUND_UP(size, PAGE_BYTES)), CALLER);
}

ENTRY(size_t, malloc_usable_size, const void *memory)
{
    return blocks_size(memory);
}
ALIAS(malloc_usable_size, sallocx);
ALIAS(malloc_usable_size, xallocx); /* which may refuse to resize */

/* C++'s operator new. */
ENTRY(void *, _Znwm, size_t size)
{
    return or_throw(blocks_allocate(size, 0, false, CALLER));
}
ALIAS(_Znwm, _Znam);

ENTRY(void *, _ZnwmSt11align_val_t, size_t size, size_t alignment)
{
    return or_throw(allocate_aligned(alignment, size, CALLER));
}
ALIAS(_ZnwmSt11align_val_t, _ZnamSt11align_val_t);

ENTRY(void *, _ZnwmSt11align_val_tRKSt9nothrow_t, size_t size, size_t alignment)
{
    return allocate_aligned(alignment, size, CALLER);
}
ALIAS(_ZnwmSt11align_val_tRKSt9nothrow_t, _ZnamSt11align_val_tRKSt9nothrow_t);

ENTRY(void *, mallocx, size_t size, int flags)
{
    return blocks_allocate(size, JEMALLOC_ALIGNMENT(flags), JEMALLOC_ZEROES(flags), CALLER);
}

ENTRY(void *, rallocx, void *memory, size_t size, int flags)
{
    return blocks_resize(memory, size, JEMALLOC_ALIGNMENT(flags), JEMALLOC_ZEROES(flags), CALLER);
}

/* How much a request for `size` would give. */
ENTRY(size_t, nallocx, size_t size)
{
    return size;
}
