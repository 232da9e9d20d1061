/* blocks.h: what an allocator gives to entries.c, with which it makes a library. That needs no
 * other and no relocation, so it also works where it is only mapped. `caller` is a return address.
 */
#pragma once
#include "util/base.h"

#pragma GCC visibility push(hidden)

/* Map the allocator's memory, unless it is there. */
void blocks_open(void);

/* `alignment` is 0 or a power of two. Gives NULL if there is no memory. */
void *blocks_allocate(size_t size, size_t alignment, bool zeroed, uint64_t caller);
void blocks_release(void *memory, uint64_t caller);
/* As realloc(), for a `memory` that is not NULL. */
void *blocks_resize(void *memory, size_t size, size_t alignment, bool zeroed, uint64_t caller);
/* 0 for what is no live block. */
size_t blocks_size(const void *memory);

#pragma GCC visibility pop
