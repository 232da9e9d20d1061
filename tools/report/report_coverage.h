/* report_coverage.h: the report's sections on covered code and on where fuzzing is stuck. */
#pragma once
#include <stdio.h>

#include "fuzz/store/instances.h"

/* From what the instances have stored; nothing is run. The page names what it has to leave out. */
void report_coverage(FILE *out, const instance_list *instances);
