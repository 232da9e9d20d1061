#include "tools/report/report_coverage.h"

#include <inttypes.h>
#include <string.h>

#include "tools/coverage/entry.h"
#include "tools/coverage/ranking.h"
#include "tools/coverage/stored.h"
#include "tools/report/html.h"
#include "tools/text/place.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"

#define STUCK_SHOWN     25
#define UNREACHED_SHOWN 100

static void print_fraction(FILE *out, struct coverage_count count)
{
    html_print(out, "<td class=number>%s <span class=faint>of %s</span></td>",
               format_count(count.covered).text, format_count(count.total).text);
}

static void print_modules(FILE *out, const struct coverage *coverage)
{
    html_print(out, "<div class=card><table><tr><th>Module<th class=number>Functions reached"
                    "<th class=number>Their branch sides<th class=number>Their blocks"
                    "<th class=number>Code that ran<th></tr>");
    array_each (module, &coverage->modules) {
        html_print(out, "<tr><td class=name title='%s'>%s</td>", module->module->path,
                   module->module->name);
        print_fraction(out, module->functions);
        print_fraction(out, module->branches);
        print_fraction(out, module->blocks);
        html_print(out, "<td class=number>%.1f%%</td>", 100 * coverage_share(module->bytes));
        html_end_row_with_bar(out, coverage_share(module->bytes));
    }
    html_print(out, "</table></div>");
}

static void start_row(FILE *out, const struct ranked *ranked)
{
    uint64_t address = ranked->function->extent.start;
    struct source_place place = source_function(ranked->module, address);
    AUTO_FREE char *name = place_function(ranked->module, address);
    AUTO_FREE char *line = place_line(&place);
    html_print(out, "<tr><td class=name>%s", name);
    if (line)
        html_print(out, " <span class=faint>%s</span>", line);
    html_print(out, "</td>");
}

static void print_functions(FILE *out, const struct module_coverage *module, bool open)
{
    html_print(out,
               "<details %s><summary><b class=name>%s</b><span>%s, most uncovered blocks first"
               "</span></summary><div class=rows><table><tr><th>Function"
               "<th class=number>Branch sides<th class=number>Blocks<th></tr>",
               open ? "open" : "", module->module->name,
               format_plural(module->functions.covered, "function").text);
    ranked_list list = ranking_reached(module);
    array_each (ranked, &list) {
        start_row(out, ranked);
        print_fraction(out, ranked->function->branches);
        print_fraction(out, ranked->function->blocks);
        html_end_row_with_bar(out, coverage_share(ranked->function->blocks));
    }
    array_free(&list);
    html_print(out, "</table></div></details>\n");
}

static void print_unreached(FILE *out, const struct coverage *coverage)
{
    ranked_list list = ranking_unreached(coverage);
    html_print(out, "<h2 id=unreached>Unreached functions</h2>");
    if (!list.count) {
        html_print(out, "<p>Every function was reached.</p>");
        return;
    }
    html_print(out,
               "<p>The largest of those that no input in the queue has reached (%s). Another "
               "option of the target, or a seed of another kind, may lead to one.</p>"
               "<div class='card rows'><table><tr><th>Function<th>Module<th class=number>Bytes"
               "<th></tr>",
               format_count(list.count).text);
    for (size_t i = 0; i < MIN(list.count, UNREACHED_SHOWN); i++) {
        const struct ranked *ranked = &list.items[i];
        start_row(out, ranked);
        html_print(out, "<td class=name>%s<td class=number>%s</td>", ranked->module->name,
                   format_count(ranked->weight).text);
        html_end_row_with_bar(out, (double)ranked->weight / (double)list.items->weight);
    }
    html_print(out, "</table></div>\n");
    array_free(&list);
}

static void print_stuck_branch(FILE *out, const struct program *program,
                               const struct stuck_branch *stuck, bool open)
{
    const struct module *module = program_module(program, location_module(stuck->branch));
    uint64_t address = location_address(stuck->branch);
    source_place_list frames = {0};
    source_frames(module, address, &frames);
    AUTO_FREE char *line = place_line(frames.items);
    AUTO_FREE char *place = alloc_format("%s+0x%" PRIx64, module->name, address);
    AUTO_FREE char *function = place_function(module, stuck->function);
    html_print(out,
               "<details class=stuck %s><summary><b class=name>%s</b><span>in %s: %s behind it, "
               "reached by %s</span></summary>",
               open ? "open" : "", line ? basename(line) : place, function,
               format_plural(stuck->blocks_behind, "block").text,
               format_plural(stuck->inputs, "input").text);
    array_free(&frames);

    AUTO_FREE char *source = place_describe(module, address);
    AUTO_FREE char *missed = alloc_format("0x%" PRIx64, stuck->missed);
    AUTO_FREE char *missed_source = place_describe(module, stuck->missed);
    AUTO_FREE char *code = coverage_disassemble(program, stuck);
    html_print(out, "<p>");
    if (source)
        html_print(out, "The branch is <code>%s</code>, at <code>%s</code>.<br>", place, source);
    html_print(out, "No input goes on to <code>%s</code>", missed);
    if (missed_source)
        html_print(out, ", at <code>%s</code>", missed_source);
    html_print(out, ".</p><pre>%s</pre></details>\n", code);
}

static void print_stuck(FILE *out, const struct coverage *coverage)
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
        print_stuck_branch(out, coverage->covered->reach->program, &coverage->stuck.items[i], !i);
}

static void print_coverage(FILE *out, struct covered *covered)
{
    const struct covered nothing = {0};
    struct progress_timer timer;
    progress_timer_start(&timer, "Disassembling");
    covered_infer(covered);
    struct coverage coverage = coverage_compute(covered, &nothing);
    AUTO_FREE char *idle = coverage_drop_idle(&coverage);
    print_modules(out, &coverage);
    if (idle)
        html_print(out,
                   "<details><summary>Libraries that were loaded and never called</summary>"
                   "<p class=name>%s</p></details>",
                   idle);
    array_each (module, &coverage.modules)
        print_functions(out, module, module == coverage.modules.items);
    print_unreached(out, &coverage);
    print_stuck(out, &coverage);
    progress_timer_stop(&timer);
    coverage_free(&coverage);
}

static void print_note(FILE *out, const char *line)
{
    say_note("%s", line);
    html_print(out, "<p class=advice>%s</p>", line);
}

/* Returns whether any instance has --entry. */
static bool add_entries(struct covered *covered, const instance_list *instances)
{
    bool any = false;
    array_each (instance, instances) {
        struct subject *subject = subject_load(instance, (const char *[]){NULL});
        any |= entry_add(covered, subject);
        subject_free(subject);
    }
    return any;
}

static void print_caveats(FILE *out, const struct stored *stored, bool has_entry)
{
    array_each (problem, &stored->problems)
        print_note(out, *problem);
    if (stored->problems.count)
        print_note(out, "To measure the queue on the present build, resume the campaign or run "
                        "`slime-pt coverage`");
    if (has_entry)
        html_print(out, "<p class=advice>" ENTRY_CAVEAT ".</p>");
    else if (stored->covered.edges.count && !stored->has_start_up)
        html_print(out, "<p class=advice>The campaign has not measured the target's start-up, so "
                        "code that runs only before it turns to its input counts as not reached. "
                        "<code>slime-pt coverage</code> includes that.</p>");
}

void report_coverage(FILE *out, const instance_list *instances)
{
    html_print(out, "<h2 id=coverage>Coverage</h2><p>What the inputs in the queue reach. Addresses "
                    "are those that <code>objdump -d</code> shows.</p>");
    struct reach reach = {program_create(NULL)};
    struct stored stored = {{&reach}};
    array_each (instance, instances)
        if (stored_counts(instances, instance))
            stored_add(&stored, instance);
    bool has_entry = add_entries(&stored.covered, instances);
    print_caveats(out, &stored, has_entry);
    if (stored.covered.edges.count)
        print_coverage(out, &stored.covered);
    else
        html_print(out, "<p>No coverage is shown.</p>");
    stored_free(&stored);
    reach_free(&reach);
    program_destroy(reach.program);
}
