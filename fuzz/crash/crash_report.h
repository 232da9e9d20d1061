/* crash_report.h: a run's report as JSON. All strings in it are printable. */
#pragma once
#include <jansson.h>

#include "fuzz/crash/crash.h"

/* The report on a run, whatever its outcome. `input` is the file for the command to name. */
json_t *crash_report(const struct crash *crash, const struct crash_setup *setup, const char *input);

/* Whether `place`, from an earlier report on the same input, is on the way of `crash`. If not, the
 * program has changed. */
bool crash_report_fits_place(const struct crash *crash, const char *place);

/* A member of a report, or "" if it is missing or no string. */
const char *crash_report_string(const json_t *report, const char *key);
