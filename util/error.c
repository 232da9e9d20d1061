#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy, so that the arguments may quote the message being replaced. */
static PRINTF_LIKE(1, 0) struct error formatted(const char *format, va_list arguments)
{
    struct error error;
    vsnprintf(error.message, sizeof error.message, format, arguments);
    return error;
}

int error_set(struct error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *error = formatted(format, arguments);
    va_end(arguments);
    return code;
}

int error_system(struct error *error, const char *format, ...)
{
    int number = errno ? errno : EIO;
    va_list arguments;
    va_start(arguments, format);
    struct error what = formatted(format, arguments);
    va_end(arguments);
    return error_set(error, -number, "%s: %s", what.message, strerror(number));
}

void notes_say(const struct notes *notes, const char *format, ...)
{
    if (!notes->say)
        return;
    va_list arguments;
    va_start(arguments, format);
    struct error line = formatted(format, arguments);
    va_end(arguments);
    notes->say(notes->context, line.message);
}
