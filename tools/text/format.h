/* format.h: numbers as people read them. Results are values, so they need no freeing:
 *
 *     printf("%s runs\n", format_count(runs).text);
 */
#pragma once
#include "util/base.h"

struct formatted {
    char text[32];
};

/* 1,234,567 */
struct formatted format_count(uint64_t count);

/* Three significant digits: 0.25, 987, 12.3k, 1.23M. */
struct formatted format_rounded(double value);

/* The two largest units: 45s, 12m 05s, 3h 20m, 2d 04h. */
struct formatted format_duration(uint64_t seconds);

/* 1 bug, 1,234 bugs. `noun` is short, and takes an s in the plural. */
struct formatted format_plural(uint64_t count, const char *noun);

/* For wrapping: how many bytes of `text` make a line of at most `width`, which is not 0. It ends
 * between words if it can, and never inside a character. */
size_t format_line_length(const char *text, size_t width);
