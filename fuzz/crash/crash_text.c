#include "fuzz/crash/crash_text.h"

#include "fuzz/crash/crash_report.h"

static void print_member(FILE *out, const char *label, const json_t *report, const char *key)
{
    if (json_object_get(report, key))
        fprintf(out, "%-14s%s\n", label, crash_report_string(report, key));
}

static void print_frame(FILE *out, const char *label, const json_t *frame)
{
    const char *source = crash_report_string(frame, "source");
    if (frame)
        fprintf(out, "%s%s%s%s\n", label, crash_report_string(frame, "name"), *source ? " at " : "",
                source);
}

static void print_block(FILE *out, const json_t *block)
{
    if (!block)
        return;
    fprintf(out, "Heap block:   offset %lld in %lld bytes at %s\n",
            json_integer_value(json_object_get(block, "offset")),
            json_integer_value(json_object_get(block, "size")),
            crash_report_string(block, "address"));
    print_frame(out, "Allocated by: ", json_object_get(block, "allocated_by"));
    print_frame(out, "Freed by:     ", json_object_get(block, "freed_by"));
}

static void print_chance(FILE *out, const json_t *report)
{
    bool replayed = json_is_true(json_object_get(report, "replayed"));
    if (json_object_get(report, "chance"))
        fprintf(out, "Chance:       %s; %s\n", crash_report_string(report, "chance"),
                replayed ? "the run took its clock and random bytes from this value"
                         : "the run had the real clock and random bytes");
}

static void print_crash(FILE *out, const json_t *report)
{
    fprintf(out, "Crash: %s in %s\n\n", crash_report_string(report, "kind"),
            crash_report_string(report, "place"));
    print_member(out, "Bug:", report, "id");
    if (json_is_true(json_object_get(report, "heap_check")))
        fputs("Found by:     the checking allocator\n", out);
    print_member(out, "Plain run:", report, "plain");
    print_chance(out, report);
    print_member(out, "Instruction:", report, "instruction");
    print_member(out, "Address:", report, "address");
    print_block(out, json_object_get(report, "block"));

    size_t i;
    const json_t *item;
    fputs("\nStack:\n", out);
    json_array_foreach(json_object_get(report, "stack"), i, item)
    {
        fprintf(out, "  #%-3zu%-16s", i, crash_report_string(item, "pc"));
        print_frame(out, " ", item);
    }
    fputs("\nRegisters:", out);
    const char *name;
    i = 0;
    json_object_foreach (json_object_get(report, "registers"), name, item)
        fprintf(out, "%s %6s %s", i++ % 3 ? "" : "\n", name, json_string_value(item) ?: "");
    fputs("\n", out);
    json_array_foreach(json_object_get(report, "stderr"), i, item)
        fprintf(out, "%s  %s\n", i ? "" : "\nStandard error:\n", json_string_value(item) ?: "");
    fprintf(out, "\nReproduce:\n  %s\n", crash_report_string(report, "command"));
}

char *crash_text(const json_t *report)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    if (json_object_get(report, "kind"))
        print_crash(out, report);
    else
        fprintf(out, "The target %s%s.\n", crash_report_string(report, "plain"),
                json_is_true(json_object_get(report, "replayed"))
                    ? " (under the input's chance value)"
                    : "");
    fclose(out);
    return text;
}
