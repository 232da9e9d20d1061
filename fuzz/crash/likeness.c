#include "fuzz/crash/likeness.h"

#include <string.h>

#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/relocation.h"
#include "fuzz/crash/report_fields.h"
#include "props/symbols.h"
#include "util/alloc.h"

/* A fix that does not hold moves the fault by a few lines at most. */
#define NEAR_LINES 10

/* The frame that has called the place, or NULL. */
static const json_t *caller_of(const json_t *report)
{
    return json_array_get(json_object_get(report, "stack"), report_place_index(report) + 1);
}

static bool is_equal(const json_t *old, const json_t *new, const char *key)
{
    return strcmp(crash_report_string(old, key), crash_report_string(new, key)) == 0;
}

static bool is_same_class(const json_t *old, const json_t *new)
{
    return strcmp(crash_group_class(crash_report_string(old, "kind")),
                  crash_group_class(crash_report_string(new, "kind"))) == 0;
}

/* A place is "FUNCTION (MODULE+0xOFFSET)", "MODULE+0xOFFSET", or else in no module. */
static char *module_of(const char *place)
{
    const char *plus = strrchr(place, '+'), *bracket = strrchr(place, '(');
    if (!plus || strncmp(plus, "+0x", 3) != 0)
        return NULL;
    const char *start = bracket && bracket < plus ? bracket + 1 : place;
    return alloc_copy(start, (size_t)(plus - start));
}

static bool is_in(const json_t *frame, const char *module)
{
    return relocation_is_namesake(basename(crash_report_string(frame, "module")), module);
}

static bool has_module_of(const json_t *report, const char *place)
{
    AUTO_FREE char *wanted = module_of(place);
    const json_t *stack = json_object_get(report, "stack");
    for (size_t i = 0; wanted && i < json_array_size(stack); i++)
        if (is_in(json_array_get(stack, i), wanted))
            return true;
    return !wanted || is_in(report_place_frame(report), wanted);
}

static bool has_function(const json_t *report, const char *function)
{
    const json_t *stack = json_object_get(report, "stack");
    for (size_t i = 0; i < json_array_size(stack); i++)
        if (strcmp(crash_report_string(json_array_get(stack, i), "function"), function) == 0)
            return true;
    return false;
}

static bool defines(const struct module *module, const char *function)
{
    size_t count = 0;
    const struct symbol *symbols = module ? symbols_list(module, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = symbols_demangle(symbols[i].name);
        if (strcmp(name, function) == 0)
            return true;
    }
    return false;
}

bool likeness_allows(const json_t *old, const json_t *new, const struct crash *crash)
{
    const char *before = crash_report_string(report_place_frame(old), "function");
    const char *now = crash_report_string(report_place_frame(new), "function");
    if (report_outcome(old) != report_outcome(new))
        return false;
    if (*before && strcmp(before, now) == 0)
        return true;
    if (!is_same_class(old, new) && !report_sanitizer(old) == !report_sanitizer(new))
        return false;
    if (!has_module_of(new, crash_report_string(old, "place")))
        return false;
    /* One of the two may have been inlined into the other. */
    if ((*before && has_function(new, before)) || (*now && has_function(old, now)))
        return true;
    /* If the old function is still there, the input has got past it. */
    return !*before || !defines(crash->place.module, before);
}

static long line_of(const json_t *frame)
{
    const char *colon = strrchr(crash_report_string(frame, "source"), ':');
    return colon ? strtol(colon + 1, NULL, 10) : 0;
}

bool likeness_shows(const json_t *old, const json_t *new)
{
    const json_t *before = report_place_frame(old), *now = report_place_frame(new);
    if (!*crash_report_string(before, "function") || !is_equal(before, now, "function") ||
        !is_same_class(old, new) || !has_module_of(new, crash_report_string(old, "place")))
        return false;
    /* It is known by its victim alone: the caller is lost, and the rest depends on the input. */
    if (strcmp(crash_report_string(old, "kind"), "stack-smash") == 0)
        return true;
    return is_equal(caller_of(old), caller_of(new), "function") &&
           is_equal(old, new, "instruction") && labs(line_of(before) - line_of(now)) <= NEAR_LINES;
}
