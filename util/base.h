/* base.h: the few names that every file uses. Freestanding, so the agent includes it too. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array)   (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(f, a) __attribute__((format(printf, f, a)))
#define ROUND_UP(n, unit) (((n) + (unit)-1) / (unit) * (unit))

/* Each operand is read once, so it may be a clock, or memory that another process writes. */
#define MIN(a, b)                 PICK(a, <, b, __COUNTER__)
#define MAX(a, b)                 PICK(a, >, b, __COUNTER__)
#define PICK(a, beats, b, unique) PICK_AS(a, beats, b, unique)
#define PICK_AS(a, beats, b, unique)                                                               \
    ({                                                                                             \
        __typeof__(true ? (a) : (b)) first##unique = (a), second##unique = (b);                    \
        first##unique beats second##unique ? first##unique : second##unique;                       \
    })

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* A borrowed view of some bytes. */
struct bytes {
    const uint8_t *data;
    size_t size;
};
