/* frame_report.h: frames as a report shows them, with whatever debug files add. All strings are
 * printable. */
#pragma once
#include <jansson.h>

#include "fuzz/crash/crash_record.h"

/* A JSON string of `text`, which is freed. */
json_t *report_printable(char *text);
/* JSON's numbers cannot hold every address. */
json_t *report_hex(uint64_t number);

/* One entry: of the functions that are inlined there, the innermost of the program's own. */
json_t *frame_report(const struct frame *frame);
/* An entry for each function, the inlined ones too. */
json_t *frame_report_stack(const frame_list *frames);
/* For a hang in a loop: its extent. Else NULL. */
json_t *frame_report_loop(const struct crash *crash);
