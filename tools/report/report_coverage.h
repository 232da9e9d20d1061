/* report_coverage.h: the report's sections on covered code and on where fuzzing is stuck. */
#pragma once
#include <stdio.h>

/* Measures the campaign in `directory` as `slime-pt coverage` does. If that cannot be done, the
 * page says why, and has no figures. */
void report_coverage(FILE *out, const char *directory);
