#include "tools/text/say.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/alloc.h"
#include "util/text.h"

static PRINTF_LIKE(2, 0) void say(const char *prefix, const char *format, va_list arguments)
{
    struct error line;
    vsnprintf(line.message, sizeof line.message, format, arguments);
    AUTO_FREE char *shown = text_printable(line.message);
    fflush(stdout);
    fprintf(stderr, "slime-pt: %s%s\n", prefix, shown);
}

int say_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("error: ", format, arguments);
    va_end(arguments);
    return 1;
}

int say_error(const struct error *error)
{
    return say_failure("%s", error->message);
}

void say_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
}

static void say_line(void *context, const char *line)
{
    (void)context;
    say_note("%s", line);
}

struct notes say_notes(void)
{
    return (struct notes){.say = say_line};
}
