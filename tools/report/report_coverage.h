/* report_coverage.h: the report's sections on covered code and on where fuzzing is stuck. */
#pragma once
#include <stdio.h>

#include "fuzz/store/instances.h"

/* Reads the instances' edge files and the modules that they name; runs nothing. A module that can
 * no longer be read is named on the page and left out. */
void report_coverage(FILE *out, const instance_list *instances);
