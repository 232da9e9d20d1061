/* unchecked.h: blocks for when the checking allocator has reached its limits. It takes no lock. */
#pragma once
#include "util/base.h"

#pragma GCC visibility push(hidden)

/* `alignment` is a power of two. Gives NULL if there is no memory. */
void *unchecked_allocate(size_t size, size_t alignment, bool zeroed);
/* Whether `memory` lies among its blocks. Only then may the others be called. */
bool unchecked_holds(const void *memory);
void unchecked_release(void *memory);
size_t unchecked_size(const void *memory);

#pragma GCC visibility pop
