/* standalone.h: shell commands that show a bug without slime-pt. They give the target a copy of the
 * input, since it may change or remove that file. */
#pragma once
#include <jansson.h>

#include "fuzz/crash/invocation.h"

/* Not if it takes slime-pt to call a function with the input. */
bool standalone_exists(const json_t *report);

/* One line that works from any directory. `report` is the bug's (crash_report.h). The caller frees
 * each result. */
char *standalone_command(const struct invocation *invocation, const json_t *report);

/* A script that does the same from beside the input, wherever their folder is. */
char *standalone_script(const struct invocation *invocation, const json_t *report);
