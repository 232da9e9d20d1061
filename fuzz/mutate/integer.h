/* integer.h: integers of 1 to 8 bytes as an input may hold them: in either order, or as text. */
#pragma once
#include <string.h>

#include "util/base.h"

#define INTEGER_TEXT_LIMIT 24

static inline uint64_t integer_mask(size_t width)
{
    return UINT64_MAX >> (64 - 8 * width);
}

static inline uint64_t integer_sign_extend(uint64_t value, size_t width)
{
    return (uint64_t)((int64_t)(value << (64 - 8 * width)) >> (64 - 8 * width));
}

static inline uint64_t integer_load(const uint8_t *data, size_t width, bool big_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | data[big_endian ? i : width - 1 - i];
    return value;
}

static inline void integer_store(uint8_t *data, size_t width, bool big_endian, uint64_t value)
{
    for (size_t i = 0; i < width; i++, value >>= 8)
        data[big_endian ? width - 1 - i : i] = (uint8_t)value;
}

/* The value of a digit of either case; 16 if it is none. */
static inline unsigned integer_digit(uint8_t byte)
{
    unsigned decimal = byte - '0', letter = (byte | 0x20) - 'a';
    return decimal < 10 ? decimal : letter < 6 ? letter + 10 : 16;
}

/* Read the digits at the start of `text`, at most 20, and return how many there were. */
static inline size_t integer_parse(struct bytes text, unsigned base, uint64_t *value)
{
    size_t count = 0;
    for (*value = 0; count < MIN(text.size, 20) && integer_digit(text.data[count]) < base; count++)
        *value = *value * base + integer_digit(text.data[count]);
    return count;
}

/* Write `value` with at least `digits` digits (up to 20), and return the length. In base 10 it
 * counts as signed. */
static inline size_t integer_format(uint8_t text[INTEGER_TEXT_LIMIT], uint64_t value, unsigned base,
                                    size_t digits)
{
    bool negative = base == 10 && (int64_t)value < 0;
    uint8_t reversed[INTEGER_TEXT_LIMIT];
    size_t count = 0;
    for (uint64_t left = negative ? -value : value; left || count < MAX(digits, 1); left /= base)
        reversed[count++] = "0123456789abcdef"[left % base];
    if (negative)
        reversed[count++] = '-';
    for (size_t i = 0; i < count; i++)
        text[i] = reversed[count - 1 - i];
    return count;
}
