/* entries.c: the names under which programs call the allocator of blocks.h: those of C and C++, and
 * those of other allocators, whose blocks may go to free(). */
#include <dlfcn.h>
#include <errno.h>

#include "forkserver/heap/blocks.h"

#define PAGE_BYTES (4 * KIB)
#define CALLER     ((uint64_t)__builtin_return_address(0))

#define JEMALLOC_ALIGNMENT(flags) ((size_t)1 << ((flags)&63))
#define JEMALLOC_ZEROES(flags)    ((flags)&64)

/* Starts the definition of a function that programs know as `name`. */
#define ENTRY(result, name, ...)                                                                   \
    __attribute__((visibility("hidden"))) result entry_##name(__VA_ARGS__);                        \
    ALIAS(name, name);                                                                             \
    result entry_##name(__VA_ARGS__)
#define EXPORT(name) ".globl " #name "\n.type " #name ", @function\n"
/* Another name for it. Any further arguments are ignored. */
#define ALIAS(name, other)                                                                         \
    __asm__(EXPORT(other) ".set " #other ", entry_" #name "\n.set own_" #other ", entry_" #name)
/* An operator of C++ that goes to `base` if the program has replaced that, and else to `usual`. */
#define DERIVED(name, base, usual)                                                                 \
    __asm__(".text\n" EXPORT(name) #name                                                           \
            ":\nown_" #name ":\n.cfi_startproc\n"                                                  \
            "mov " #base "@GOTPCREL(%rip), %rax\nlea own_" #base "(%rip), %r11\n"                  \
            "cmp %rax, %r11\nje own_" #usual "\ntest %rax, %rax\njz own_" #usual "\n"              \
            "jmp *%rax\n.cfi_endproc")

/* These are missing where the library is only mapped. */
#pragma weak __errno_location
#pragma weak dlsym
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
ALIAS(free, _ZdlPv);
ALIAS(free, _ZdlPvSt11align_val_t);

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

ENTRY(void *, _ZnwmSt11align_val_t, size_t size, size_t alignment)
{
    return or_throw(allocate_aligned(alignment, size, CALLER));
}

ENTRY(void *, mi_malloc_aligned, size_t size, size_t alignment)
{
    return allocate_aligned(alignment, size, CALLER);
}

DERIVED(_Znam, _Znwm, _Znwm);
DERIVED(_ZnwmRKSt9nothrow_t, _Znwm, malloc);
DERIVED(_ZnamRKSt9nothrow_t, _Znam, _ZnwmRKSt9nothrow_t);
DERIVED(_ZnamSt11align_val_t, _ZnwmSt11align_val_t, _ZnwmSt11align_val_t);
DERIVED(_ZnwmSt11align_val_tRKSt9nothrow_t, _ZnwmSt11align_val_t, mi_malloc_aligned);
DERIVED(_ZnamSt11align_val_tRKSt9nothrow_t, _ZnamSt11align_val_t,
        _ZnwmSt11align_val_tRKSt9nothrow_t);
#define DELETE(name, base) DERIVED(name, base, base)
#define DELETES(aligned)                                                                           \
    DELETE(_ZdaPv##aligned, _ZdlPv##aligned);                                                      \
    DELETE(_ZdlPvm##aligned, _ZdlPv##aligned);                                                     \
    DELETE(_ZdaPvm##aligned, _ZdaPv##aligned);                                                     \
    DELETE(_ZdlPv##aligned##RKSt9nothrow_t, _ZdlPv##aligned);                                      \
    DELETE(_ZdaPv##aligned##RKSt9nothrow_t, _ZdaPv##aligned)
DELETES();
DELETES(St11align_val_t);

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

#define USUAL_NAMES(prefix)                                                                        \
    ALIAS(malloc, prefix##malloc);                                                                 \
    ALIAS(calloc, prefix##calloc);                                                                 \
    ALIAS(realloc, prefix##realloc);                                                               \
    ALIAS(memalign, prefix##memalign);                                                             \
    ALIAS(free, prefix##free)
USUAL_NAMES(__libc_);
USUAL_NAMES(tc_);
USUAL_NAMES(mi_);
ALIAS(free, tc_free_sized);
ALIAS(free, mi_free_size);
ALIAS(free, mi_free_aligned);
ALIAS(free, mi_free_size_aligned);
ALIAS(malloc_usable_size, tc_malloc_size);
ALIAS(malloc_usable_size, mi_usable_size);

/* With RTLD_DEEPBIND, as PHP has it, a library would give our blocks to the C library's free().
 * The last call is a jump, since dlopen() goes by its caller. */
ENTRY(void *, dlopen, const char *path, int flags)
{
    __typeof__(dlopen) *next = (__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen");
    return next(path, flags & ~RTLD_DEEPBIND);
}
