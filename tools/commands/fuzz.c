/* fuzz.c: the command without a name: runs the campaign, then says what came of it. */
#include <string.h>
#include <unistd.h>

#include "tools/commands/commands.h"
#include "tools/jobs/fuzz_options.h"
#include "tools/summary/overview.h"
#include "tools/text/format.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/text.h"

#define EXIT_BUG 2

static void print_figures(const struct stats *totals, enum campaign_ending ending)
{
    static const char *const reasons[] = {
        [ENDING_SIGNAL] = "Stopped",
        [ENDING_TIME] = "Reached the time limit",
        [ENDING_EXECUTIONS] = "Reached the limit on executions",
        [ENDING_NO_FINDS] = "Stopped for lack of finds",
        [ENDING_CRASH] = "Stopped at the first crash",
        [ENDING_VISIT] = "Stopped after one seed",
    };
    printf(
        "\n%s. In %s: %s (%s/s), %s, %s in the queue.\n", reasons[ending],
        format_duration(totals->run_time).text, format_plural(totals->execs_done, "execution").text,
        format_rounded(totals->execs_per_sec).text, format_plural(totals->edges_found, "edge").text,
        format_plural(totals->corpus_count, "input").text);
    printf("Found %s in %s, and %s.\n", format_plural(totals->unique_bugs, "unique bug").text,
           format_plural(totals->saved_crashes, "crashing input").text,
           format_plural(totals->saved_hangs, "hang").text);
    if (totals->unconfirmed_crashes)
        printf("Kept apart in unconfirmed/: %s that the plain binary does not crash on.\n",
               format_plural(totals->unconfirmed_crashes, "input").text);
    if (totals->differing_inputs)
        printf("Kept apart in differing/: %s that the plain binary runs otherwise.\n",
               format_plural(totals->differing_inputs, "input").text);
    if (totals->saved_limits)
        printf("Kept apart in limits/: %s that used too much memory, disk or processes.\n",
               format_plural(totals->saved_limits, "input").text);
}

/* Whether an entry of the environment changes the campaign or how the target loads. */
static bool shapes_campaign(const char *entry)
{
    static const char *const prefixes[] = {
        "AFL_",          "SLIME_PT_",      "LD_PRELOAD=",   "LD_LIBRARY_PATH=", "LD_BIND_LAZY=",
        "ASAN_OPTIONS=", "UBSAN_OPTIONS=", "MSAN_OPTIONS=", "LSAN_OPTIONS=",
    };
    size_t name_length = strspn(entry, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    for (size_t i = 0; entry[name_length] == '=' && i < COUNT_OF(prefixes); i++)
        if (strncmp(entry, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* As assignments for the start of a shell command. */
static void print_variables(void)
{
    for (char **entry = environ; *entry; entry++) {
        if (!shapes_campaign(*entry))
            continue;
        const char *equals = strchr(*entry, '=');
        AUTO_FREE char *value = text_shell_word(equals + 1);
        printf("%.*s=%s ", (int)(equals - *entry), *entry, value);
    }
}

static int summarize(const struct fuzz_options *options, const char *program,
                     enum campaign_ending ending)
{
    struct overview overview = {0};
    struct error error;
    if (overview_read(&overview, options->campaign.root, &error))
        return say_error(&error);
    print_figures(&overview.totals, ending);
    overview_print_bugs(&overview);
    AUTO_FREE char *report =
        text_shell_command((const char *[]){program, "report", options->campaign.root, NULL});
    printf("\nFor a report:  %s\nTo resume:     ", report);
    print_variables();
    puts(options->command_line);
    int status = 0;
    array_each (bug, &overview.bugs)
        if (options->fail_on_bug && !bug_ids_hold(options->campaign.ignored, bug->signature))
            status = EXIT_BUG;
    overview_free(&overview);
    /* The results are on disk, so a terminal or pipe that has gone is no failure. */
    fflush(stdout);
    clearerr(stdout);
    return status;
}

/* The sum of the hits of the open bugs. */
static uint64_t count_hits(const char *root)
{
    struct overview overview = {0};
    uint64_t hits = 0;
    if (overview_read(&overview, root, &(struct error){0}))
        return 0;
    array_each (bug, &overview.bugs)
        hits += bug->crashes;
    overview_free(&overview);
    return hits;
}

/* A campaign that cannot go on has still done its job if that is for a bug, or if it has found one.
 */
static int fail(const struct fuzz_options *options, int code, const struct error *error,
                uint64_t hits_before)
{
    int status = say_error(error);
    if (!options->fail_on_bug)
        return status;
    uint64_t hits = count_hits(options->campaign.root);
    return hits > (code == CAMPAIGN_SEEDS_CRASH ? 0 : hits_before) ? EXIT_BUG : status;
}

static int fuzz(struct fuzz_options *options, const char *program)
{
    struct display *display = display_open(&(struct display_options){
        options->target.target.argv, options->campaign.root,
        options_variable_on("AFL_NO_UI") || options->target.target.show_output});
    uint64_t hits_before = options->fail_on_bug ? count_hits(options->campaign.root) : 0;
    struct jobs_result result;
    struct error error;
    int code = jobs_run(options->jobs.items, options->jobs.count, display, &result, &error);
    display_close(display);
    if (code)
        return fail(options, code, &error, hits_before);
    if (result.fuzzed)
        return summarize(options, program, result.ending);
    say_note("stopped before fuzzing began; the same command starts again");
    return 0;
}

int cmd_fuzz(int argc, char **argv, void (*print_commands)(FILE *out))
{
    struct fuzz_options options;
    struct error error;
    int code = fuzz_options_parse(&options, argc, argv, print_commands, &error);
    int status = code ? say_error(&error) : fuzz(&options, argv[0]);
    fuzz_options_free(&options);
    return status;
}
