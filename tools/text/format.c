#include "tools/text/format.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(1, 2) static struct formatted formatted(const char *format, ...)
{
    struct formatted result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct formatted format_count(uint64_t count)
{
    if (count < 1000)
        return formatted("%" PRIu64, count);
    return formatted("%s,%03" PRIu64, format_count(count / 1000).text, count % 1000);
}

struct formatted format_rounded(double value)
{
    static const char *const units[] = {"", "k", "M", "G", "T"};
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    return formatted(value < 1 ? "%.2g%s" : "%.3g%s", value < 0.005 ? 0 : value, units[unit]);
}

struct formatted format_duration(uint64_t seconds)
{
    unsigned minutes = seconds / 60 % 60, hours = seconds / 3600 % 24;
    if (seconds >= 86400)
        return formatted("%" PRIu64 "d %02uh", seconds / 86400, hours);
    if (hours)
        return formatted("%uh %02um", hours, minutes);
    if (minutes)
        return formatted("%um %02us", minutes, (unsigned)(seconds % 60));
    return formatted("%" PRIu64 "s", seconds);
}

struct formatted format_plural(uint64_t count, const char *noun)
{
    return formatted("%s %s%s", format_count(count).text, noun, count == 1 ? "" : "s");
}

size_t format_line_length(const char *text, size_t width)
{
    size_t length = strnlen(text, width + 1);
    if (length <= width)
        return length;
    const char *space = memrchr(text + 1, ' ', width);
    if (space)
        return space - text;
    while (width > 1 && (text[width] & 0xc0) == 0x80)
        width--;
    return width;
}
