/* clock.h: monotonic time. */
#pragma once
#include <sys/time.h>
#include <time.h>

#include "util/base.h"

#define NS_PER_MS     ((uint64_t)1000000)
#define NS_PER_SECOND ((uint64_t)1000000000)

static inline uint64_t clock_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_timeval_to_ns(struct timeval time)
{
    return clock_to_ns((struct timespec){time.tv_sec, time.tv_usec * 1000});
}

static inline uint64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return clock_to_ns(now);
}

/* How long this thread has had a CPU. */
static inline uint64_t clock_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return clock_to_ns(now);
}

/* The time with which the kernel would stamp a file now, or a little less. */
static inline uint64_t clock_file_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return clock_to_ns(now);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

static inline struct timeval clock_timeval(uint64_t ns)
{
    return (struct timeval){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND / 1000)};
}

/* 0 once the deadline has passed. */
static inline uint64_t clock_left(uint64_t deadline, uint64_t now)
{
    return deadline - MIN(deadline, now);
}
