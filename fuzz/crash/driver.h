/* driver.h: a few lines of C that call a function as slime-pt does, for a report's command without
 * it. For a library they are a program, and for a program a library that is preloaded. */
#pragma once
#include <jansson.h>

#include "forkserver/command.h"

/* A report's `driver` for the library or program at `path`, or NULL if there can be none. */
json_t *driver_describe(const struct target *target, const char *path, bool is_library);

/* The caller frees these two. This is a command of the shell that makes the file "$d". */
char *driver_build(const json_t *driver);
/* The words that go before the target's own. `input` is a word of the shell. */
char *driver_start(const json_t *driver, const struct target *target, const char *input);
