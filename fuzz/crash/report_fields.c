#include "fuzz/crash/report_fields.h"

#include <string.h>

#include "fuzz/crash/check_names.h"

const char *crash_report_string(const json_t *report, const char *key)
{
    return json_string_value(json_object_get(report, key)) ?: "";
}

json_int_t crash_report_number(const json_t *report, const char *key)
{
    return json_integer_value(json_object_get(report, key));
}

bool crash_report_flag(const json_t *report, const char *key)
{
    return json_is_true(json_object_get(report, key));
}

const char *report_outcome_name(enum outcome outcome)
{
    static const char *const names[OUTCOME_COUNT] = {"exit", "crash", "timeout", "limit"};
    return names[outcome];
}

enum outcome report_outcome(const json_t *report)
{
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (strcmp(crash_report_string(report, "outcome"), report_outcome_name(outcome)) == 0)
            return outcome;
    return OUTCOME_CRASH;
}

size_t report_place_index(const json_t *report)
{
    const json_t *stack = json_object_get(report, "stack");
    const char *place = crash_report_string(report, "place");
    size_t index = 0;
    while (index < json_array_size(stack) &&
           strcmp(crash_report_string(json_array_get(stack, index), "name"), place) != 0)
        index++;
    return index;
}

const json_t *report_place_frame(const json_t *report)
{
    const json_t *own = json_object_get(report, "place_frame");
    if (strcmp(crash_report_string(own, "name"), crash_report_string(report, "place")) == 0)
        return own;
    return json_array_get(json_object_get(report, "stack"), report_place_index(report));
}

const char *report_sanitizer(const json_t *report)
{
    static const char *const names[] = {"AddressSanitizer", "UndefinedBehaviorSanitizer",
                                        "MemorySanitizer", "ThreadSanitizer", "LeakSanitizer"};
    const json_t *lines = json_object_get(report, "stderr");
    /* An ordinary fault needs no sanitizer to show, whatever has been printed. */
    if (strncmp(crash_report_string(report, "kind"), "segv", 4) == 0)
        return NULL;
    for (size_t line = json_array_size(lines); line--;)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (strstr(json_string_value(json_array_get(lines, line)) ?: "", names[i]))
                return names[i];
    return NULL;
}

enum check report_check(const json_t *report)
{
    check_set named = check_names_parse(crash_report_string(report, "check"));
    return named ?: crash_report_flag(report, "heap_check") ? CHECK_HEAP : 0;
}

bool report_is_fatal(const json_t *report)
{
    return strncmp(crash_report_string(report, "plain"), "died", 4) == 0;
}

bool report_is_silent(const json_t *report)
{
    return crash_report_flag(report, "heap_check") && !report_is_fatal(report);
}
