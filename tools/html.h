/* html.h: writes HTML in which nothing but the format strings can be markup. */
#pragma once
#include <stdio.h>

#include "util/base.h"

/* Like fprintf, but knows only %s, %.1f and %%. Each %s stays text, in an element or in a quoted
 * attribute; its control characters, newlines apart, show as \xNN. */
void html_print(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* A table cell with a bar that is `share` full, from 0 to 1. */
void html_bar_cell(FILE *out, double share);
