/* clock.h: monotonic time. */
#pragma once
#include <time.h>

#include "util/base.h"

#define NS_PER_MS     ((uint64_t)1000000)
#define NS_PER_SECOND ((uint64_t)1000000000)

static inline uint64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}
