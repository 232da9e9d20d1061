/* report_bugs.h: the report's sections on bugs, open and fixed, and on hangs and limits. */
#pragma once
#include <stdio.h>

#include "tools/summary/overview.h"

/* With several bugs, a table whose rows lead to them; otherwise nothing. */
void report_bug_table(FILE *out, const struct overview *overview);

void report_bugs(FILE *out, const struct overview *overview);
