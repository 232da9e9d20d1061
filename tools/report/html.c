#include "tools/report/html.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "util/alloc.h"
#include "util/text.h"

static void print_line(FILE *out, const char *text, size_t length)
{
    AUTO_FREE char *line = alloc_copy(text, length);
    AUTO_FREE char *printable = text_printable(line);
    for (const char *at = printable; *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
}

static void print_text(FILE *out, const char *text)
{
    for (const char *end; *(end = strchrnul(text, '\n')); text = end + 1) {
        print_line(out, text, end - text);
        fputc('\n', out);
    }
    print_line(out, text, strlen(text));
}

void html_print(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%' || *++format == '%') {
            fputc(*format, out);
        } else if (*format == 's') {
            print_text(out, va_arg(arguments, const char *));
        } else {
            assert(strncmp(format, ".1f", 3) == 0);
            fprintf(out, "%.1f", va_arg(arguments, double));
            format += 2;
        }
    }
    va_end(arguments);
}

struct formatted html_date(uint64_t unix_time)
{
    struct formatted date = {""};
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)unix_time}, &parts))
        strftime(date.text, sizeof date.text, "%F %R UTC", &parts);
    return date;
}

void html_end_row_with_bar(FILE *out, double share)
{
    html_print(out, "<td class=bar><div><i style='width:%.1f%%'></i></div></tr>\n", 100 * share);
}
