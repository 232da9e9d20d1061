/* range.h: a stretch of addresses. */
#pragma once
#include "forkserver/common/channel.h"

struct range {
    uint64_t start, end;
};
#define RANGE_ALL ((struct range){0, UINT64_MAX})

/* The pages that a system call means by an address and a size. */
static inline struct range range_of(long start, long size)
{
    return (struct range){(uint64_t)start, (uint64_t)start + ROUND_UP((uint64_t)size, PAGE)};
}

static inline uint64_t range_size(struct range range)
{
    return range.end - range.start;
}

static inline bool range_equals(struct range a, struct range b)
{
    return a.start == b.start && a.end == b.end;
}

static inline bool range_contains(struct range whole, struct range part)
{
    return part.start >= whole.start && part.end <= whole.end;
}

static inline bool range_overlaps(struct range a, struct range b)
{
    return MAX(a.start, b.start) < MIN(a.end, b.end);
}
