#include "fuzz/crash/crash_text.h"

#include <string.h>
#include <time.h>

#include "fuzz/crash/dialogue.h"
#include "fuzz/crash/report_fields.h"

static void print_member(FILE *out, const char *label, const json_t *report, const char *key)
{
    if (json_object_get(report, key))
        fprintf(out, "%-14s%s\n", label, crash_report_string(report, key));
}

static void print_frame(FILE *out, const char *label, const json_t *frame)
{
    const char *source = crash_report_string(frame, "source");
    if (frame)
        fprintf(out, "%s%s%s%s%s\n", label, crash_report_string(frame, "name"),
                *source ? " at " : "", source,
                crash_report_flag(frame, "inlined") ? " (inlined)" : "");
}

static void print_block(FILE *out, const json_t *block)
{
    if (!block)
        return;
    fprintf(out, "Heap block:   offset %lld in %lld bytes at %s\n",
            crash_report_number(block, "offset"), crash_report_number(block, "size"),
            crash_report_string(block, "address"));
    print_frame(out, "Allocated by: ", json_object_get(block, "allocated_by"));
    print_frame(out, "Freed by:     ", json_object_get(block, "freed_by"));
}

static void print_overrun(FILE *out, const json_t *report)
{
    const json_t *frame = json_object_get(report, "frame"),
                 *global = json_object_get(report, "global");
    if (frame) {
        print_frame(out, "Stack frame:  ", json_object_get(frame, "of"));
        fprintf(out, "Slot:         offset %lld from its return address\n",
                crash_report_number(frame, "offset"));
    }
    if (global)
        fprintf(out, "Global:       offset %lld in %s, %lld bytes at %s\n",
                crash_report_number(global, "offset"), crash_report_string(global, "name"),
                crash_report_number(global, "size"), crash_report_string(global, "address"));
    if (frame || global)
        fputs("Found by:     a hardware watchpoint\n", out);
}

static void print_stack(FILE *out, const char *heading, const json_t *stack)
{
    if (stack)
        fprintf(out, "\n%s:\n", heading);
    for (size_t i = 0; i < json_array_size(stack); i++) {
        fprintf(out, "  #%-3zu%-16s", i, crash_report_string(json_array_get(stack, i), "pc"));
        print_frame(out, " ", json_array_get(stack, i));
    }
}

static void print_chance(FILE *out, const json_t *report)
{
    bool replayed = crash_report_flag(report, "replayed");
    if (json_object_get(report, "chance"))
        fprintf(out, "Chance:       %s; %s\n", crash_report_string(report, "chance"),
                replayed ? "the run took its clock and random bytes from this value"
                         : "the run had the real clock and random bytes");
}

static void print_loop(FILE *out, const json_t *report)
{
    const json_t *loop = json_object_get(report, "loop");
    if (!loop)
        return;
    print_frame(out, "Loop:         ", report_place_frame(report));
    fprintf(out, "Spins over:   offsets %s to %s", crash_report_string(loop, "first"),
            crash_report_string(loop, "last"));
    int first, last;
    if (json_unpack(json_object_get(loop, "lines"), "[ii]", &first, &last) == 0)
        fprintf(out, ", lines %d to %d", first, last);
    fputs("\n", out);
}

static void print_growth(FILE *out, const json_t *report)
{
    json_int_t amount = crash_report_number(report, "growth");
    if (!amount)
        return;
    const char *limit = crash_report_string(report, "limit");
    bool is_memory = strcmp(limit, "memory") == 0;
    print_frame(out, is_memory ? "Allocation:   " : "Call:         ", report_place_frame(report));
    if (strcmp(limit, "processes") == 0)
        fprintf(out, "Growth:       about %lld processes or threads from there\n", amount);
    else
        fprintf(out, "Growth:       about %lld MiB from there\n", amount / (json_int_t)MIB);
}

static void print_date(FILE *out, const char *words, time_t time)
{
    char date[32] = "";
    struct tm parts;
    if (gmtime_r(&time, &parts))
        strftime(date, sizeof date, "%F %R UTC", &parts);
    fprintf(out, "State:        %s %s\n", words, date);
}

static void print_state(FILE *out, const json_t *report)
{
    if (crash_report_number(report, "fixed"))
        print_date(out, "fixed, as its input has ended normally since",
                   crash_report_number(report, "fixed"));
    else if (crash_report_number(report, "reopened"))
        print_date(out, "open again since", crash_report_number(report, "reopened"));
    print_member(out, "Now:", report, "now");
}

static void print_commands(FILE *out, const json_t *report)
{
    fprintf(out, "\nReproduce:\n  %s\n", crash_report_string(report, "command"));
    if (json_object_get(report, "standalone"))
        fprintf(out, "\nWithout slime-pt%s:\n  %s\n",
                crash_report_flag(report, "replayed")
                    ? ", where it also takes the right time or random bytes"
                    : "",
                crash_report_string(report, "standalone"));
    if (json_object_get(report, "found"))
        fprintf(out, "\nIn this report's folder, wherever it has moved:\n  slime-pt run .\n%s",
                json_object_get(report, "standalone") ? "  bash reproduce.sh\n" : "");
}

static void print_crash(FILE *out, const json_t *report)
{
    enum outcome outcome = report_outcome(report);
    bool is_hang = outcome == OUTCOME_TIMEOUT, is_limit = outcome == OUTCOME_LIMIT;
    if (is_hang)
        fprintf(out, "Hang in %s\n\n", crash_report_string(report, "place"));
    else
        fprintf(out, "%s: %s in %s\n\n", is_limit ? "Limit" : "Crash",
                crash_report_string(report, "kind"), crash_report_string(report, "place"));
    print_member(out, is_hang || is_limit ? "Cause:" : "Bug:", report, "id");
    print_state(out, report);
    if (crash_report_flag(report, "ignored"))
        fputs("State:        ignored\n", out);
    if (crash_report_flag(report, "heap_check") && !json_object_get(report, "explanation"))
        fputs("Found by:     the checking allocator\n", out);
    if (json_object_get(report, "called"))
        fprintf(out, "Function:     %s was called directly, with the input and its size\n",
                crash_report_string(report, "called"));
    print_member(out, "What:", report, "explanation");
    print_member(out, "Plain run:", report, "plain");
    print_chance(out, report);
    print_member(out, "Instruction:", report, "instruction");
    print_member(out, "Address:", report, "address");
    print_block(out, json_object_get(report, "block"));
    print_overrun(out, report);
    print_member(out, "The target:", report, "activity");
    print_loop(out, report);
    print_growth(out, report);

    if (report_check(report) != CHECK_LEAK) /* which has no stack but that of its allocation */
        print_stack(out, "Stack", json_object_get(report, "stack"));
    print_stack(out, "Freed", json_object_get(report, "free_stack"));
    print_stack(out, "Allocated", json_object_get(report, "allocation_stack"));

    size_t i;
    const json_t *item;
    fputs("\nRegisters:", out);
    const char *name;
    i = 0;
    json_object_foreach (json_object_get(report, "registers"), name, item)
        fprintf(out, "%s %6s %s", i++ % 3 ? "" : "\n", name, json_string_value(item) ?: "");
    fputs("\n", out);
    json_array_foreach(json_object_get(report, "stderr"), i, item)
        fprintf(out, "%s  %s\n", i ? "" : "\nStandard error:\n", json_string_value(item) ?: "");
    dialogue_print(out, json_object_get(report, "conversation"));
    print_commands(out, report);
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
                crash_report_flag(report, "replayed") ? " (under the input's chance value)" : "");
    if (!json_object_get(report, "kind"))
        dialogue_print(out, json_object_get(report, "conversation"));
    const json_t *later = json_object_get(report, "later");
    for (size_t i = 0; i < json_array_size(later); i++) {
        fputs("\nThe same input has another bug.\n\n", out);
        print_crash(out, json_array_get(later, i));
    }
    fclose(out);
    return text;
}
