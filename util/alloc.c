#include "util/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/user.h>

#define HUGE_PAGE (2 * MIB)

static void *checked(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), size));
}

void *alloc_table(size_t count, size_t size)
{
    uint8_t *memory = alloc_zeroed(count, size);
    size_t skipped = -(uintptr_t)memory % PAGE_SIZE;
    if (count * size >= HUGE_PAGE)
        madvise(memory + skipped, (count * size - skipped) & PAGE_MASK, MADV_HUGEPAGE);
    return memory;
}

void *alloc_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), size));
}

void *alloc_copy(const void *data, size_t size)
{
    char *copy = checked(malloc(size + 1));
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *alloc_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void alloc_cleanup(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}
