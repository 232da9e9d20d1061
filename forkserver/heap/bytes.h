/* bytes.h: memset() and memcpy() for a library that has no others. */
#pragma once
#include "util/base.h"

static inline void bytes_fill(void *to, uint8_t byte, size_t size)
{
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}

static inline void bytes_copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
