/* chart.h: a quantity over time, as inline SVG. */
#pragma once
#include <stdio.h>

#include "tools/summary/history.h"

void chart_print(FILE *out, const char *title, const struct history *history);
