#include "tools/coverage/as_text.h"

#include <string.h>

#include "tools/coverage/ranking.h"
#include "tools/text/format.h"
#include "tools/text/place.h"
#include "util/alloc.h"
#include "util/text.h"

#define UNREACHED_SHOWN 20
#define LINE_WIDTH      68

static void print_fraction(FILE *out, int width, uint64_t part, uint64_t whole)
{
    AUTO_FREE char *text =
        alloc_format("%s of %s", format_count(part).text, format_count(whole).text);
    fprintf(out, "  %*s", width, text);
}

static void end_row_with_function(FILE *out, const struct ranked *ranked, bool with_module,
                                  const char *remark)
{
    uint64_t address = ranked->function->extent.start;
    struct source_place place = source_function(ranked->module, address);
    AUTO_FREE char *name = place_function(ranked->module, address);
    AUTO_FREE char *module = text_printable(ranked->module->name);
    AUTO_FREE char *line = place_line(&place);
    fprintf(out, "  %s", name);
    if (with_module && place.function)
        fprintf(out, " in %s", module);
    fprintf(out, "%s%s%s\n", line ? " at " : "", line ?: "", remark);
}

static void print_heading(FILE *out, const struct module *module, const char *what)
{
    AUTO_FREE char *path = text_printable(module->path);
    fprintf(out, "%s: %s\n  %14s  %14s  %s\n", path, what, "Blocks", "Branch sides", "Function");
}

static void print_reached(FILE *out, const struct module_coverage *module)
{
    ranked_list list = ranking_reached(module);
    print_heading(out, module->module, "functions reached, most uncovered blocks first");
    array_each (ranked, &list) {
        const struct function_coverage *function = ranked->function;
        print_fraction(out, 14, function->blocks.covered, function->blocks.total);
        print_fraction(out, 14, function->branches.covered, function->branches.total);
        end_row_with_function(out, ranked, false, "");
    }
    fputc('\n', out);
    array_free(&list);
}

static void print_modules(FILE *out, const struct coverage *coverage)
{
    fprintf(out,
            "Modules; blocks and branch sides are those of the functions reached\n"
            "  %6s  %16s  %18s  %18s  %s\n",
            "Code", "Functions", "Blocks", "Branch sides", "Module");
    array_each (module, &coverage->modules) {
        AUTO_FREE char *name = text_printable(module->module->name);
        fprintf(out, "  %5.1f%%", 100 * coverage_share(module->bytes));
        print_fraction(out, 16, module->functions.covered, module->functions.total);
        print_fraction(out, 18, module->blocks.covered, module->blocks.total);
        print_fraction(out, 18, module->branches.covered, module->branches.total);
        fprintf(out, "  %s\n", name);
    }
}

static void print_unreached(FILE *out, const struct coverage *coverage, bool all)
{
    ranked_list list = ranking_unreached(coverage);
    size_t shown = all ? list.count : MIN(list.count, UNREACHED_SHOWN);
    if (shown)
        fprintf(out, "\nThe largest functions that were never reached\n  %9s  Function\n", "Bytes");
    else
        fputs("\nEvery function was reached.\n", out);
    for (size_t i = 0; i < shown; i++) {
        fprintf(out, "  %9s", format_count(list.items[i].weight).text);
        end_row_with_function(out, &list.items[i], coverage->modules.count > 1, "");
    }
    if (shown < list.count)
        fprintf(out, "  and %s more, which --all lists\n", format_count(list.count - shown).text);
    array_free(&list);
}

static void print_idle(FILE *out, const char *names)
{
    AUTO_FREE char *text = text_printable(names);
    fputs("\nLibraries that were loaded and never called, which --all includes\n", out);
    size_t length = format_line_length(text, LINE_WIDTH);
    fprintf(out, "  %.*s%s\n", (int)length, text, text[length] ? " and more" : "");
}

void as_text_print(FILE *out, struct coverage *coverage, bool all)
{
    AUTO_FREE char *idle = all ? NULL : coverage_drop_idle(coverage);
    array_each (module, &coverage->modules)
        print_reached(out, module);
    print_modules(out, coverage);
    if (idle)
        print_idle(out, idle);
    print_unreached(out, coverage, all);
}

static void print_only(FILE *out, const struct module_coverage *module, const char *name)
{
    ranked_list list = ranking_only(module);
    if (!list.count)
        return;
    AUTO_FREE char *what = alloc_format("what only %s reaches", name);
    print_heading(out, module->module, what);
    array_each (ranked, &list) {
        const struct function_coverage *function = ranked->function;
        print_fraction(out, 14, function->blocks.only, function->blocks.total);
        print_fraction(out, 14, function->branches.only, function->branches.total);
        end_row_with_function(out, ranked, false, function->only ? " (new)" : "");
    }
    fputc('\n', out);
    array_free(&list);
}

static void print_totals(FILE *out, const struct coverage *coverage, const char *name,
                         const char *other_name)
{
    uint64_t functions = 0, blocks = 0, sides = 0;
    array_each (module, &coverage->modules) {
        functions += module->functions.only;
        blocks += module->blocks.only;
        sides += module->branches.only;
    }
    if (!blocks && !sides)
        fprintf(out, "%s reaches nothing that %s does not.\n", name, other_name);
    else
        fprintf(out, "%s reaches %s, %s and %s that %s does not.\n", name,
                format_plural(functions, "function").text, format_plural(blocks, "block").text,
                format_plural(sides, "branch side").text, other_name);
}

void as_text_print_difference(FILE *out, const struct coverage *coverage, const char *name,
                              const char *other_name)
{
    AUTO_FREE char *ours = text_printable(name);
    AUTO_FREE char *theirs = text_printable(other_name);
    array_each (module, &coverage->modules)
        print_only(out, module, ours);
    print_totals(out, coverage, ours, theirs);
    struct coverage reverse = coverage_compute(coverage->other, coverage->covered);
    print_totals(out, &reverse, theirs, ours);
    coverage_free(&reverse);
}
