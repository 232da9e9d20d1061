/* base.h: the few names that every file uses. Freestanding, so the agent includes it too. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array)   (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(f, a) __attribute__((format(printf, f, a)))
#define ROUND_UP(n, unit) (((n) + (unit)-1) / (unit) * (unit))
#ifndef MIN /* spelled as in <sys/param.h>, which may come before or after this file */
/* clang-format off */
#define MIN(a,b) (((a)<(b))?(a):(b))
#define MAX(a,b) (((a)>(b))?(a):(b))
/* clang-format on */
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* A borrowed view of some bytes. */
struct bytes {
    const uint8_t *data;
    size_t size;
};
