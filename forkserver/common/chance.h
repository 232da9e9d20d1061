/* chance.h: the one value from which a run's clock and random bytes derive. Freestanding.
 *
 *     bits 63-32  the date at which the target starts, in seconds since 1970
 *     bits 31-16  choose its random bytes and its clock's fraction of a second until the snapshot
 *     bits 15-0   with all the others, choose them from there on */
#pragma once
#include "util/base.h"

#define CHANCE_REAL 0 /* in place of a value: the machine's own clock and random bytes */

static inline uint64_t chance_make(uint32_t date, uint16_t startup, uint16_t run)
{
    return (uint64_t)date << 32 | (uint64_t)startup << 16 | run;
}

static inline uint32_t chance_date(uint64_t chance)
{
    return (uint32_t)(chance >> 32);
}

static inline uint16_t chance_startup(uint64_t chance)
{
    return (uint16_t)(chance >> 16);
}
