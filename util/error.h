/* error.h: the words that go with a negative errno. */
#pragma once
#include "util/base.h"

/* One message for the user: the cause, then the cure. It may quote paths and target output as
 * they are; whoever prints it escapes it. */
struct error {
    char message[1024];
};

/* Fill `error` and return `code`, a negative errno. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Fill `error` with the text, a colon and strerror(errno). Returns -errno. */
int error_system(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Where code below tools/ sends a line that the user should see but that stops nothing. */
struct notes {
    void (*say)(void *context, const char *line); /* NULL drops the lines */
    void *context;
};

void notes_say(const struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);
