/* status.c: `slime-pt status`, a summary of a running or finished campaign. */
#include <jansson.h>
#include <string.h>

#include "fuzz/crash/report_fields.h"
#include "sched/property.h"
#include "tools/commands/commands.h"
#include "tools/options/options.h"
#include "tools/summary/advice.h"
#include "tools/summary/overview.h"
#include "tools/summary/sarif.h"
#include "tools/summary/totals.h"
#include "tools/text/format.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/text.h"

#define TEXT_WIDTH 78

/* JSON cannot hold invalid UTF-8, so only such text is escaped. */
static json_t *json_text(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    json_t *exact = json_string(text);
    return exact ? exact : json_string(printable);
}

static json_t *json_queues(const struct stats *stats)
{
    json_t *queues = json_object();
    for (int i = 0; i < STATS_QUEUES; i++)
        json_object_set_new(queues, property_name(i),
                            json_pack("{sIsIsI}", "pulls", (json_int_t)stats->slime_queue_pulls[i],
                                      "executions", (json_int_t)stats->slime_queue_execs[i],
                                      "finds", (json_int_t)stats->slime_queue_finds[i]));
    return queues;
}

/* The keys are those of fuzzer_stats. */
static json_t *json_figures(const struct stats *stats)
{
    json_t *object = json_pack("{ss}", "state", overview_state(stats));
#define PUT(key, make) json_object_set_new(object, #key, make(stats->key))
    PUT(run_time, json_integer);
    PUT(last_update, json_integer);
    PUT(last_find, json_integer);
    PUT(last_crash, json_integer);
    PUT(execs_done, json_integer);
    PUT(execs_per_sec, json_real);
    PUT(edges_found, json_integer);
    PUT(corpus_count, json_integer);
    PUT(stability, json_real);
    PUT(unique_bugs, json_integer);
    PUT(saved_crashes, json_integer);
    PUT(unconfirmed_crashes, json_integer);
    PUT(differing_inputs, json_integer);
    PUT(saved_hangs, json_integer);
    PUT(saved_limits, json_integer);
    PUT(tracer, json_text);
    PUT(reset, json_text);
    PUT(mode, json_text);
    PUT(slime_stage, json_text);
    PUT(slime_pulls, json_integer);
    PUT(slime_replacements, json_integer);
#undef PUT
    json_object_set_new(object, "execs_ps_now", json_real(totals_of(stats, 1).execs_ps_now));
    return object;
}

static json_t *json_instance(const struct instance *instance)
{
    const struct stats *stats = &instance->stats;
    json_t *object = json_pack("{sosososI}", "name", json_text(stats->name), "directory",
                               json_text(instance->directory), "host", json_text(stats->host),
                               "fuzzer_pid", (json_int_t)stats->fuzzer_pid);
    json_object_update_new(object, json_figures(stats));
    return object;
}

static json_t *json_bug(const struct bug *bug)
{
    json_t *object =
        json_pack("{sososososososssIsIsb}", "id", json_text(crash_report_string(bug->report, "id")),
                  "kind", json_text(bug->kind), "place", json_text(bug->place), "directory",
                  json_text(bug->directory), "command", json_text(bug->command), "standalone",
                  json_text(crash_report_string(bug->report, "standalone")), "state",
                  bug->fixed ? "fixed" : "open", "crashes", (json_int_t)bug->crashes, "found",
                  (json_int_t)bug->found, "minimized", bug->minimized);
    static const char *const optional[] = {"fixed", "reopened", "now"};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (json_object_get(bug->report, optional[i]))
            json_object_set(object, optional[i], json_object_get(bug->report, optional[i]));
    return object;
}

static json_t *json_bugs(const bug_list *bugs)
{
    json_t *array = json_array();
    array_each (bug, bugs)
        json_array_append_new(array, json_bug(bug));
    return array;
}

/* Takes over `root`. */
static void print_document(json_t *root)
{
    json_dumpf(root, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(root);
}

static json_t *json_overview(const struct overview *overview)
{
    json_t *instances = json_array(), *warnings = json_array();
    array_each (instance, &overview->instances)
        json_array_append_new(instances, json_instance(instance));
    for (int problem = 0; problem < PROBLEM_COUNT; problem++) {
        AUTO_FREE char *advice = advice_on(problem, &overview->totals);
        if (advice)
            json_array_append_new(warnings, json_string(advice));
    }
    json_t *root = json_pack("{ss}", "target", overview->command);
    json_object_update_new(root, json_figures(&overview->totals));
    json_object_update_new(root, json_pack("{sosososososo}", "warnings", warnings, "bugs",
                                           json_bugs(&overview->bugs), "fixed_bugs",
                                           json_bugs(&overview->fixed), "runaways",
                                           json_bugs(&overview->runaways), "instances", instances,
                                           "slime_queues", json_queues(&overview->totals)));
    return root;
}

static void print_totals(const struct overview *overview)
{
    const struct stats *totals = &overview->totals;
    printf("Target    %s\n", overview->command);
    printf("State     %s, after %s of fuzzing\n", overview_state(totals),
           format_duration(totals->run_time).text);
    printf("Speed     %s executions, %s a second\n", format_count(totals->execs_done).text,
           format_count((uint64_t)totals->execs_per_sec).text);
    printf("Coverage  %s from %s, stability %.1f%%\n",
           format_plural(totals->edges_found, "edge").text,
           format_plural(totals->corpus_count, "input").text, totals->stability);
    if (totals->last_find)
        printf("Last find %s %s\n",
               format_duration(totals_seconds_since(totals, totals->last_find)).text,
               totals->running ? "ago" : "before it stopped");
    printf("Findings  %s, %s, %s\n", format_plural(totals->unique_bugs, "unique bug").text,
           format_plural(totals->saved_crashes, "crashing input").text,
           format_plural(totals->saved_hangs, "hang").text);
    if (overview->fixed.count)
        printf("Fixed     %s\n", format_plural(overview->fixed.count, "bug").text);
}

static void print_instances(const instance_list *instances)
{
    int width = (int)strlen("Instance");
    array_each (instance, instances)
        width = MAX(width, (int)strlen(instance->stats.name));
#define ROW "%-*s  %-7s %8s %8s %8s %8s %4s  %s\n"
    printf("\n" ROW, width, "Instance", "State", "Time", "Execs/s", "Edges", "Inputs", "Bugs",
           "Tracer, reset");
    array_each (instance, instances) {
        const struct stats *stats = &instance->stats;
        AUTO_FREE char *name = text_printable(stats->name);
        AUTO_FREE char *mode = alloc_format("%s, %s", stats->tracer, stats->reset);
        AUTO_FREE char *shown = text_printable(stats->format_version ? mode : "afl-fuzz");
        printf(ROW, width, name, overview_state(stats), format_duration(stats->run_time).text,
               format_rounded(stats->execs_per_sec).text, format_count(stats->edges_found).text,
               format_count(stats->corpus_count).text, format_count(stats->unique_bugs).text,
               shown);
    }
#undef ROW
}

static void print_advice(const struct stats *totals)
{
    for (int problem = 0; problem < PROBLEM_COUNT; problem++) {
        AUTO_FREE char *advice = advice_on(problem, totals);
        for (const char *rest = advice; rest && *rest;) {
            size_t length = format_line_length(rest, TEXT_WIDTH);
            printf("%s%.*s\n", rest == advice ? "\n! " : "  ", (int)length, rest);
            rest += length + (rest[length] == ' ');
        }
    }
}

int cmd_status(int argc, char **argv)
{
    bool json = false, sarif = false;
    const struct flag flags[] = {
        {0, "json", NULL, "print JSON", flag_switch, &json},
        {0, "sarif", NULL, "print the open bugs as SARIF, for code scanning", flag_switch, &sarif},
        {0},
    };
    const struct usage usage = {
        .command = "status",
        .synopsis = "[options] [DIR]",
        .about = "Sums up the instances in an output directory, running or not, and lists their\n"
                 "bugs. DIR is " DEFAULT_OUTPUT " by default.",
        .groups = {{"Options", flags}},
        .optional_operands = 1,
    };
    const char *directory = options_parse(&usage, argc, argv).words[0];
    if (json && sarif)
        options_fail(&usage, "give --json or --sarif, not both");

    struct overview overview = {0};
    struct error error;
    if (overview_read(&overview, directory ? directory : DEFAULT_OUTPUT, &error))
        return say_error(&error);
    if (json) {
        print_document(json_overview(&overview));
    } else if (sarif) {
        print_document(sarif_log(&overview));
    } else {
        print_totals(&overview);
        print_instances(&overview.instances);
        print_advice(&overview.totals);
        overview_print_bugs(&overview);
    }
    overview_free(&overview);
    return 0;
}
