/* Preloaded into a program, this prints how often it has allocated when it exits. */
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static unsigned long allocations;

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    allocations++;
    return __libc_realloc(memory, size);
}

__attribute__((constructor)) static void spare_children(void)
{
    unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "allocations: %lu\n", allocations);
}
