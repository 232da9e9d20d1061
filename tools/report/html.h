/* html.h: writes HTML in which nothing but the format strings can be markup. */
#pragma once
#include <stdio.h>

#include "tools/text/format.h"

/* Like fprintf, but knows only %s, %.1f and %%. Each %s stays text, in an element or in a quoted
 * attribute; its control characters, newlines apart, show as \xNN. */
void html_print(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* 2024-01-31 12:00 UTC */
struct formatted html_date(uint64_t unix_time);

/* End a table row with a cell whose bar is `share` full, from 0 to 1. */
void html_end_row_with_bar(FILE *out, double share);
