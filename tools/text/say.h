/* say.h: errors and notes on standard error, as "slime-pt: ..." lines. Control characters and
 * invalid UTF-8 are escaped, so the text may quote paths and target output as they are. */
#pragma once
#include "util/error.h"

/* Both return 1, the exit status of a command that failed. */
int say_error(const struct error *error);
int say_failure(const char *format, ...) PRINTF_LIKE(1, 2);

void say_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* Notes that go to say_note(). */
struct notes say_notes(void);
