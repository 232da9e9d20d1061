/* blocks.h: the allocator of the fast checks (shadow.h). A block has poison on both sides, and a
 * freed one waits in a quarantine before it is used again. The records lie apart from the blocks,
 * so a run can go on after an overflow.
 *
 * The library needs no other and no relocation, so it also works where it is only mapped
 * (forkserver/implant.h). `caller` is a return address. */
#pragma once
#include "util/base.h"

#pragma GCC visibility push(hidden)

/* Map the shadow and the heap, unless they are there. */
void blocks_open(void);

/* `alignment` is 0 or a power of two. Gives NULL if there is no memory. */
void *blocks_allocate(size_t size, size_t alignment, bool zeroed, uint64_t caller);
void blocks_release(void *memory, uint64_t caller);
/* As realloc(), for a `memory` that is not NULL. */
void *blocks_resize(void *memory, size_t size, size_t alignment, bool zeroed, uint64_t caller);
/* 0 for what is no live block. */
size_t blocks_size(const void *memory);

#pragma GCC visibility pop
