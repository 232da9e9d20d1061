#include "tools/report/report_coverage.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "fuzz/store/edge_file.h"
#include "props/coverage.h"
#include "props/module.h"
#include "tools/report/html.h"
#include "tools/text/format.h"
#include "tools/text/progress.h"
#include "util/alloc.h"
#include "util/text.h"

#define STUCK_SHOWN 25

/* The edges of all instances, numbered by one program. */
struct merged {
    struct program *program;
    ARRAY(uint32_t) inputs; /* by edge id */
    ARRAY(char *) unreadable;
};

/* NULL if it cannot be read, which the page says once. */
static struct module *open_module(FILE *out, struct merged *merged, const char *path)
{
    array_each (known, &merged->unreadable)
        if (strcmp(*known, path) == 0)
            return NULL;
    struct module *module;
    struct error error;
    if (program_open_module(merged->program, path, &module, &error) == 0)
        return module;
    html_print(out, "<p class=advice>A module is left out: %s</p>", error.message);
    array_push(&merged->unreadable, alloc_format("%s", path));
    return NULL;
}

static void merge_edge(struct merged *merged, struct module *const *modules,
                       const struct covered_edge *covered)
{
    const struct module *from = modules[location_module(covered->edge.branch)];
    const struct module *to = modules[location_module(covered->edge.destination)];
    if (!from || !to)
        return;
    struct edge edge = {location_make(from->index, location_address(covered->edge.branch)),
                        location_make(to->index, location_address(covered->edge.destination))};
    uint32_t id = program_edge_id(merged->program, edge);
    /* Instances hold copies of each other's inputs, so their numbers do not add up. */
    if (id < merged->inputs.count)
        merged->inputs.items[id] = MAX(merged->inputs.items[id], covered->inputs);
    else if (id != EDGE_NONE)
        array_push(&merged->inputs, covered->inputs);
}

static void merge_instance(FILE *out, struct merged *merged, const char *directory)
{
    struct edge_file file = {0};
    struct error error;
    int code = edge_file_read(&file, directory, &error);
    if (code && code != -ENOENT)
        html_print(out, "<p class=advice>An instance is left out: %s</p>", error.message);
    if (!code) {
        AUTO_FREE struct module **modules = alloc_zeroed(file.modules.count, sizeof *modules);
        for (size_t i = 0; i < file.modules.count; i++)
            modules[i] = open_module(out, merged, file.modules.items[i].path);
        array_each (covered, &file.edges)
            merge_edge(merged, modules, covered);
    }
    edge_file_free(&file);
}

static double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static void print_fraction(FILE *out, struct coverage_count count)
{
    html_print(out, "<td class=number>%s <span class=faint>of %s</span></td>",
               format_count(count.covered).text, format_count(count.total).text);
}

static int most_covered_first(const void *first, const void *second)
{
    const struct module_coverage *a = first, *b = second;
    if (a->blocks.covered != b->blocks.covered)
        return a->blocks.covered > b->blocks.covered ? -1 : 1;
    return strcmp(a->module->name, b->module->name);
}

static void print_modules(FILE *out, struct coverage *coverage)
{
    qsort(coverage->modules.items, coverage->modules.count, sizeof *coverage->modules.items,
          most_covered_first);
    html_print(out, "<div class=card><table><tr><th>Module<th class=number>Functions reached"
                    "<th class=number>Their branch sides<th class=number>Their blocks"
                    "<th class=number>Their share of the code<th></tr>");
    array_each (module, &coverage->modules) {
        html_print(out, "<tr><td class=name title='%s'>%s</td>", module->module->path,
                   module->module->name);
        print_fraction(out,
                       (struct coverage_count){module->functions.count, module->function_count});
        print_fraction(out, module->branches);
        print_fraction(out, module->blocks);
        double share = share_of(module->reached_code_bytes, module->code_bytes);
        html_print(out, "<td class=number>%.1f%%</td>", 100 * share);
        html_end_row_with_bar(out, share);
    }
    html_print(out, "</table></div>");
}

static char *function_label(const char *name, uint64_t address)
{
    return name ? text_printable(name) : alloc_format("function at 0x%" PRIx64, address);
}

static int most_uncovered_first(const void *first, const void *second)
{
    const struct function_coverage *a = first, *b = second;
    uint32_t left = a->blocks.total - a->blocks.covered,
             right = b->blocks.total - b->blocks.covered;
    if (left != right)
        return left > right ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static void print_functions(FILE *out, struct module_coverage *module, bool open)
{
    if (!module->functions.count)
        return;
    qsort(module->functions.items, module->functions.count, sizeof *module->functions.items,
          most_uncovered_first);
    html_print(out,
               "<details %s><summary><b class=name>%s</b><span>%s, most uncovered blocks first"
               "</span></summary><div class=rows><table><tr><th>Function"
               "<th class=number>Branch sides<th class=number>Blocks<th></tr>",
               open ? "open" : "", module->module->name,
               format_plural(module->functions.count, "function").text);
    array_each (function, &module->functions) {
        AUTO_FREE char *label = function_label(function->name, function->address);
        html_print(out, "<tr><td class=name>%s</td>", label);
        print_fraction(out, function->branches);
        print_fraction(out, function->blocks);
        html_end_row_with_bar(out, share_of(function->blocks.covered, function->blocks.total));
    }
    html_print(out, "</table></div></details>\n");
}

static void print_stuck_branch(FILE *out, struct program *program, const struct stuck_branch *stuck,
                               bool open)
{
    const struct module *module = program_module(program, location_module(stuck->branch));
    AUTO_FREE char *place =
        alloc_format("%s+0x%" PRIx64, module->name, location_address(stuck->branch));
    AUTO_FREE char *function = function_label(stuck->function_name, stuck->function);
    AUTO_FREE char *missed = alloc_format("0x%" PRIx64, stuck->missed);
    AUTO_FREE char *code = coverage_disassemble(program, stuck);
    html_print(out,
               "<details class=stuck %s><summary><b class=name>%s</b><span>in %s: %s behind it, "
               "reached by %s</span></summary><p>No input goes on to <code>%s</code>.</p>"
               "<pre>%s</pre></details>\n",
               open ? "open" : "", place, function,
               format_plural(stuck->blocks_behind, "block").text,
               format_plural(stuck->inputs, "input").text, missed, code);
}

static void print_stuck(FILE *out, struct program *program, const struct coverage *coverage)
{
    size_t shown = MIN(coverage->stuck.count, STUCK_SHOWN);
    html_print(out, "<h2 id=stuck>Where fuzzing is stuck</h2>");
    if (!shown) {
        html_print(out, "<p>No branch is known to have gone only one way.</p>");
        return;
    }
    html_print(out,
               "<p>Of the branches that have only ever gone one way (%s), these have the most "
               "uncovered code behind them. A seed, a dictionary token or another option of the "
               "target may open one.</p>",
               format_count(coverage->stuck.count).text);
    for (size_t i = 0; i < shown; i++)
        print_stuck_branch(out, program, &coverage->stuck.items[i], i == 0);
}

void report_coverage(FILE *out, const instance_list *instances)
{
    html_print(out, "<h2 id=coverage>Coverage</h2><p>Counted from where the target first touches "
                    "its input. Addresses are those that <code>objdump -d</code> shows.</p>");
    struct merged merged = {.program = program_create(NULL)};
    struct progress progress = progress_begin("Reading the instances' coverage");
    for (size_t i = 0; i < instances->count; i++) {
        progress_update(&progress, i, instances->count);
        merge_instance(out, &merged, instances->items[i].directory);
    }
    progress_clear(&progress);

    struct coverage coverage = {0};
    struct progress_timer timer;
    progress_timer_start(&timer, "Disassembling");
    coverage_compute(&coverage, merged.program, merged.inputs.items);
    progress_timer_stop(&timer);
    if (coverage.modules.count)
        print_modules(out, &coverage);
    else
        html_print(out, "<p>No coverage has been recorded.</p>");
    array_each (module, &coverage.modules)
        print_functions(out, module, module == coverage.modules.items);
    print_stuck(out, merged.program, &coverage);

    coverage_free(&coverage);
    array_each (path, &merged.unreadable)
        free(*path);
    array_free(&merged.unreadable);
    array_free(&merged.inputs);
    program_destroy(merged.program);
}
