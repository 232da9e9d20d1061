/* crash_report.h: a run's report as JSON. All strings in it are printable. */
#pragma once
#include "fuzz/crash/crash.h"
#include "fuzz/crash/invocation.h"
#include "fuzz/crash/report_fields.h"

/* The report on a run, whatever its outcome. `input` is the file for the commands to name. */
json_t *crash_report(const struct crash *crash, const struct crash_setup *setup, const char *input);

/* Make the commands that reproduce it, with slime-pt and without, those of `invocation`. */
void crash_report_set_commands(json_t *report, const struct invocation *invocation);
