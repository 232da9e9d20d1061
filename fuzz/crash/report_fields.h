/* report_fields.h: reads a report (crash_report.h), of this version or an earlier one. Anything may
 * be missing from it or be of the wrong type. */
#pragma once
#include <jansson.h>

#include "forkserver/common/checks.h"
#include "forkserver/common/outcome.h"

/* A member, or "", 0 or false. */
const char *crash_report_string(const json_t *report, const char *key);
json_int_t crash_report_number(const json_t *report, const char *key);
bool crash_report_flag(const json_t *report, const char *key);

enum outcome report_outcome(const json_t *report);
/* The word for it in a report. */
const char *report_outcome_name(enum outcome outcome);

/* The index in `stack` of the frame that is its place; the size of `stack` if none is. */
size_t report_place_index(const json_t *report);

/* The frame of its place, which need not be on the stack; NULL if the place is a source line. */
const json_t *report_place_frame(const json_t *report);

/* The sanitizer that made the crash, such as "AddressSanitizer", or NULL. */
const char *report_sanitizer(const json_t *report);

/* Whether it is a heap error that the plain binary does not die of. */
bool report_is_silent(const json_t *report);
/* The check that found it, or 0. */
enum check report_check(const json_t *report);
/* Whether the plain run died of a signal. */
bool report_is_fatal(const json_t *report);
