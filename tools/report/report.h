/* report.h: a campaign as one HTML page that has no scripts and loads nothing. */
#pragma once
#include <stdio.h>

#include "tools/summary/overview.h"

void report_print(FILE *out, const struct overview *overview);
