/* lcov.h: coverage as a tracefile, which genhtml and most coverage services read. */
#pragma once
#include <stdio.h>

#include "props/coverage.h"

/* What the other inputs reach too counts as not hit. Tells `notes` what is left out, and gives
 * -ENODATA if no module has line tables. */
int lcov_write(FILE *out, const struct coverage *coverage, const struct notes *notes,
               struct error *error);
