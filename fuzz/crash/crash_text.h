/* crash_text.h: a run's report (crash_report.h) as text. */
#pragma once
#include <jansson.h>

/* The caller frees it. */
char *crash_text(const json_t *report);
