#include "tools/report/report.h"

#include <string.h>

#include "sched/property.h"
#include "tools/report/chart.h"
#include "tools/report/html.h"
#include "tools/report/report_bugs.h"
#include "tools/report/report_coverage.h"
#include "tools/summary/advice.h"
#include "tools/summary/totals.h"
#include "tools/text/format.h"
#include "util/alloc.h"
#include "util/embed.h"

EMBED(style_sheet, "tools/report/report.css")

#define CHART_POINTS 200

static void print_head(FILE *out, const struct overview *overview)
{
    html_print(out,
               "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>"
               "<meta name=viewport content='width=device-width,initial-scale=1'>"
               "<meta http-equiv=Content-Security-Policy "
               "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
               "<title>slime-pt: %s</title>\n",
               overview->command);
    fprintf(out, "<style>%s</style>\n", (const char *)style_sheet().data);
    html_print(out,
               "<nav><b>slime-pt</b><a href=#bugs>Bugs</a><a href=#hangs>Hangs</a><a "
               "href=#coverage>Coverage</a>"
               "<a href=#unreached>Unreached</a>"
               "<a href=#stuck>Stuck</a><a href=#properties>Properties</a>"
               "<a href=#instances>Instances</a></nav><h1>%s</h1><p>%s %s, after %s on %s.</p>\n",
               overview->command, overview->running ? "Running at" : "Stopped at",
               html_date(overview->totals.last_update).text,
               format_duration(overview->totals.run_time).text,
               format_plural(overview->instances.count, "instance").text);
}

static void print_tile(FILE *out, const char *class, const char *value, const char *label)
{
    html_print(out, "<div class='%s'><b>%s</b><span>%s</span></div>", class, value, label);
}

static void print_summary(FILE *out, const struct stats *totals)
{
    AUTO_FREE char *stability = alloc_format("%.1f%%", totals->stability);
    html_print(out, "<div class=tiles>");
    print_tile(out, totals->unique_bugs ? "bad" : "", format_count(totals->unique_bugs).text,
               totals->unique_bugs == 1 ? "unique bug" : "unique bugs");
    print_tile(out, "", format_count(totals->edges_found).text, "edges");
    print_tile(out, "", format_count(totals->corpus_count).text, "inputs");
    print_tile(out, "", format_rounded((double)totals->execs_done).text, "executions");
    print_tile(out, "", format_rounded(totals->execs_per_sec).text, "per second");
    print_tile(out, "", stability, "stability");
    html_print(out, "</div>\n");
    for (int problem = 0; problem < PROBLEM_COUNT; problem++) {
        AUTO_FREE char *advice = advice_on(problem, totals);
        if (advice)
            html_print(out, "<p class=advice>%s</p>\n", advice);
    }
}

static void read_histories(const struct instance *instance, struct history *edges,
                           struct history *executions)
{
    const struct stats *last = &instance->stats;
    plot_rows rows = {0};
    stats_read_plot(&rows, instance->directory);
    array_push(&rows, (struct plot_row){.run_time = last->run_time,
                                        .execs_done = last->execs_done,
                                        .edges_found = last->edges_found});
    history_add(executions, 0, 0);
    array_each (row, &rows) {
        history_add(edges, (double)row->run_time, (double)row->edges_found);
        if (row->run_time)
            history_add(executions, (double)row->run_time, (double)row->execs_done);
    }
    array_free(&rows);
}

/* Instances are lined up by how long each has fuzzed, so pauses between sessions do not show. */
static void print_charts(FILE *out, const struct overview *overview)
{
    double step = (double)MAX(overview->totals.run_time, 1) / CHART_POINTS;
    double most_edges[CHART_POINTS + 1] = {0}, speeds[CHART_POINTS + 1] = {0};
    array_each (instance, &overview->instances) {
        struct history edges = {0}, runs = {0};
        read_histories(instance, &edges, &runs);
        bool comparable = totals_comparable(&overview->totals, &instance->stats);
        for (int i = 0; i <= CHART_POINTS; i++) {
            double end = MAX(i, 1) * step;
            speeds[i] += MAX(history_at(&runs, end) - history_at(&runs, end - step), 0) / step;
            most_edges[i] = MAX(most_edges[i], comparable ? history_at(&edges, i * step) : 0);
        }
    }
    struct history edges = {0}, speed = {0};
    for (int i = 0; i <= CHART_POINTS; i++) {
        history_add(&edges, i * step, most_edges[i]);
        history_add(&speed, i * step, speeds[i]);
    }
    html_print(out, "<div class=charts>");
    chart_print(out, "Edges over time", &edges);
    chart_print(out, "Executions per second", &speed);
    html_print(out, "</div>\n");
}

static const char *const preferences[PROPERTY_COUNT] = {
    [PROPERTY_FAST] = "run quickly",
    [PROPERTY_SLOW] = "run slowly",
    [PROPERTY_LONG] = "are large",
    [PROPERTY_SHORT] = "are small",
    [PROPERTY_DEPTH] = "are many generations from a seed",
    [PROPERTY_EDGE_CHANGE_EFF] = "often change path when mutated",
    [PROPERTY_BIT_NUM] = "take many edges",
    [PROPERTY_INTERESTING] = "have led to finds before",
    [PROPERTY_CMP_CONST_NUM] = "pass many comparisons with constants",
    [PROPERTY_UNTOUCH_NUM] = "come near branches not yet taken",
    [PROPERTY_MEM_NUM] = "read and write much memory",
    [PROPERTY_FUNC_NUM] = "call memory and string functions",
    [PROPERTY_LOOP_NUM] = "go round many loops",
    [PROPERTY_GLOBAL_NUM] = "use many globals",
    [PROPERTY_GLOBAL_ASSIGN_NUM] = "store to many globals",
    [PROPERTY_CRASH_NUM] = "come near known crashes",
    [PROPERTY_RARE_FILE] = "have been fuzzed least",
};

static int most_finds_first(const void *first, const void *second, void *context)
{
    const uint64_t *finds = context;
    int a = *(const int *)first, b = *(const int *)second;
    return finds[a] == finds[b] ? a - b : finds[a] > finds[b] ? -1 : 1;
}

static void print_property(FILE *out, const struct stats *totals, int property, uint64_t most)
{
    double finds = (double)totals->slime_queue_finds[property];
    double executions = (double)totals->slime_queue_execs[property];
    html_print(out,
               "<tr><td class=name>%s%s<td>%s<td class=number>%s<td class=number>%s"
               "<td class=number>%s<td class=number>%s</td>",
               property_name(property), totals->slime_top >> property & 1 ? " *" : "",
               preferences[property], format_count(totals->slime_queue_pulls[property]).text,
               format_rounded(executions).text,
               format_rounded(1e6 * finds / MAX(executions, 1)).text,
               format_count(totals->slime_queue_finds[property]).text);
    html_end_row_with_bar(out, finds / (double)MAX(most, 1));
}

static void print_properties(FILE *out, const struct stats *totals)
{
    html_print(out, "<h2 id=properties>Which properties paid off</h2>");
    if (!totals->slime_pulls) {
        html_print(out, "<p>No property's queue has been tried yet: that starts when SLIME's "
                        "warm-up ends.</p>");
        return;
    }
    int order[STATS_QUEUES];
    for (int i = 0; i < STATS_QUEUES; i++)
        order[i] = i;
    qsort_r(order, STATS_QUEUES, sizeof *order, most_finds_first,
            (void *)totals->slime_queue_finds);
    html_print(out,
               "<p>SLIME keeps the best inputs by each property in a queue, and pulls the queues "
               "that find most. The starred properties decide which input stands for a path: %s "
               "so far.</p><div class=card><table><tr><th>Property<th>Prefers inputs that"
               "<th class=number>Pulls<th class=number>Executions"
               "<th class=number>Finds per million<th class=number>Finds<th></tr>",
               format_plural(totals->slime_replacements, "replacement").text);
    for (int i = 0; i < STATS_QUEUES; i++)
        print_property(out, totals, order[i], totals->slime_queue_finds[order[0]]);
    html_print(out, "</table></div>\n");
}

static void print_instances(FILE *out, const instance_list *instances)
{
    html_print(out, "<h2 id=instances>Instances</h2><div class=card><table><tr><th>Name<th>Host"
                    "<th>State<th>Tracer<th>Reset<th class=number>Time<th class=number>Execs/s"
                    "<th class=number>Edges<th class=number>Inputs</tr>");
    array_each (instance, instances) {
        const struct stats *stats = &instance->stats;
        html_print(out,
                   "<tr><td class=name>%s<td>%s<td>%s<td>%s<td>%s<td class=number>%s"
                   "<td class=number>%s<td class=number>%s<td class=number>%s</tr>\n",
                   stats->name, stats->host, overview_state(stats),
                   stats->format_version ? stats->tracer : "afl-fuzz", stats->reset,
                   format_duration(stats->run_time).text, format_rounded(stats->execs_per_sec).text,
                   format_count(stats->edges_found).text, format_count(stats->corpus_count).text);
    }
    html_print(out, "</table></div>\n");
}

void report_print(FILE *out, const struct overview *overview)
{
    print_head(out, overview);
    print_summary(out, &overview->totals);
    report_bug_table(out, overview);
    print_charts(out, overview);
    report_bugs(out, overview);
    report_coverage(out, &overview->instances);
    print_properties(out, &overview->totals);
    print_instances(out, &overview->instances);
    html_print(out, "</html>\n");
}
