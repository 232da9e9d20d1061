#include "tools/rerun/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/server/readings.h"
#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/likeness.h"
#include "tools/runner/examine.h"
#include "tools/runner/stop.h"
#include "util/alloc.h"
#include "util/file.h"

static bool has_same_arguments(const char *const *a, const char *const *b)
{
    for (a++, b++; *a && *b && strcmp(*a, *b) == 0; a++)
        b++;
    return !*a && !*b;
}

static int enter(struct attempt *attempt, const struct invocation *stored, struct error *error)
{
    free(attempt->input_path);
    attempt->input_path = alloc_format("%s", stored->input);
    attempt->home = open(".", O_PATH | O_CLOEXEC);
    return chdir(stored->directory) ? error_system(error, "cannot enter %s", stored->directory) : 0;
}

/* Complete the invocation's target as if its command had been typed. */
static int finish_options(struct attempt *attempt, struct error *error)
{
    struct target_options *own = &attempt->own;
    target_options_group(own);
    own->target = attempt->invocation.target;
    own->timeout_ns = attempt->setup.timeout_ns;
    array_each (entry, &attempt->invocation.variables)
        word_list_add(&own->environment, alloc_format("%s", *entry));
    own->entry.inputs = (const char *[]){attempt->input_path, NULL};
    int code = target_options_finish(own, own->target.argv, error);
    own->entry.inputs = NULL;
    own->target.show_output |= attempt->invocation.target.show_output;
    attempt->setup.target = &own->target;
    return code;
}

/* The command line wins, and the bug's own command has the rest. Only the user lifts the sandbox.
 */
static int take_stored_command(struct attempt *attempt, const struct bug *bug,
                               const struct attempt_options *options, struct error *error)
{
    AUTO_INVOCATION struct invocation stored;
    struct target target = options->typed;
    if (!invocation_parse(&stored, bug->command) ||
        !invocation_parse(&attempt->invocation, bug->command)) {
        if (*target.argv)
            return 0;
        return error_set(error, -EINVAL,
                         "the report's command cannot be read: end ours with '-- ./target @@'");
    }
    int code = *target.argv ? 0 : enter(attempt, &stored, error);
    if (!*target.argv)
        target.argv = stored.target.argv;
    attempt->has_other_arguments = !has_same_arguments(target.argv, stored.target.argv);
    attempt->newly_confined = stored.target.unconfined && !target.unconfined;
    invocation_take_command(&attempt->invocation, &target);
    if (!options->given->timeout_given && stored.timeout_ns)
        attempt->setup.timeout_ns = stored.timeout_ns;
    return code ? code : finish_options(attempt, error);
}

static int run_bug(struct attempt *attempt, const struct bug *bug, struct error *error)
{
    attempt->setup.checks |= bug->check;
    int code = retest_run(&attempt->result, bug, &attempt->setup, attempt->input, error);
    const struct crash *last = code ? NULL : attempt->result.crash;
    if (last && attempt->newly_confined && last->result.outcome == OUTCOME_EXIT)
        attempt->result.doubt = "it was found with --no-sandbox, so give that too";
    return code;
}

static int run_file(struct attempt *attempt, struct error *error)
{
    struct retest *result = &attempt->result;
    int code = crash_examine(&result->crash, &attempt->setup, attempt->input, error);
    result->runs = 1;
    result->doubt = code ? NULL : retest_doubt(result->crash);
    return code;
}

/* `bug` is NULL for a file. */
static int run_case_of(struct attempt *attempt, const struct bug *bug, struct error *error)
{
    attempt->target = *attempt->setup.target;
    attempt->setup.target = &attempt->target;
    struct lingering_guess guess = examine_guess(&attempt->target);
    int code;
    do {
        crash_free(attempt->result.crash);
        attempt->result = (struct retest){0};
        code = bug ? run_bug(attempt, bug, error) : run_file(attempt, error);
        if (!code)
            code = examine_check_guess(&guess, attempt->result.crash, &attempt->setup,
                                       attempt->input_path, error);
    } while (code > 0);
    return code;
}

/* A bug keeps its ID when its addresses move. */
static void name_bug(const struct attempt *attempt, const struct bug *bug, json_t *report)
{
    json_t *id = json_object_get(bug->report, "id");
    json_object_set(report, "bug", id);
    json_object_set_new(report, "runs", json_integer(attempt->result.runs));
    const struct crash *crash = attempt->result.crash;
    if (crash_has_cause(crash) && likeness_allows(bug->report, report, crash))
        json_object_set(report, "id", id);
}

/* The first error that is not ignored leads the report. Only the first can be `bug`. */
static void report_errors(struct attempt *attempt, const struct bug *bug, struct bug_ids ignored)
{
    json_auto_t *reports = json_array();
    size_t leader = SIZE_MAX;
    uint64_t signature = 0;
    crash_each (crash, attempt->result.crash) {
        json_t *report = crash_report(crash, &attempt->setup, attempt->input_path);
        if (bug && crash == attempt->result.crash)
            name_bug(attempt, bug, report);
        uint64_t id = strtoull(crash_report_string(report, "id"), NULL, 16);
        if (crash_has_cause(crash) &&
            (bug_ids_hold(ignored, id) || crash_is_among(crash, ignored))) {
            json_object_set_new(report, "ignored", json_true());
        } else if (leader == SIZE_MAX) {
            leader = json_array_size(reports);
            signature = crash->signature;
        }
        json_array_append_new(reports, report);
    }
    if (leader == SIZE_MAX)
        leader = 0;
    else
        crash_bring_forward(&attempt->result.crash, signature);
    attempt->report = json_incref(json_array_get(reports, leader));
    json_array_remove(reports, leader);
    if (json_array_size(reports))
        json_object_set(attempt->report, "later", reports);
}

int attempt_run(struct attempt *attempt, const struct run_case *run_case,
                const struct attempt_options *options, struct error *error)
{
    const struct target_options *given = options->given;
    *attempt = (struct attempt){
        .setup = {&given->target, options->program, given->timeout_ns, stop_on_signals(),
                  options->checks, target_options_chance(given, run_case->path),
                  .explains_runaways = true},
        .input_path = alloc_format("%s", run_case->path),
        .home = -1,
    };
    const struct bug *bug = run_case->bug.report ? &run_case->bug : NULL;
    if (!bug && !*options->typed.argv)
        return error_set(error, -EINVAL,
                         "its report.json cannot be read: end the command with '-- ./target @@'");
    char *data = NULL;
    int code = file_read(run_case->path, INPUT_LIMIT, &data, &attempt->input.size, error);
    attempt->input.data = (const uint8_t *)data;
    if (!code && bug)
        code = take_stored_command(attempt, bug, options, error);
    if (!code)
        code = readings_require(attempt->input, run_case->path, attempt->setup.target->port, error);
    if (code || (code = run_case_of(attempt, bug, error)))
        return code;
    report_errors(attempt, bug, options->ignored);
    return 0;
}

void attempt_end(struct attempt *attempt)
{
    if (attempt->home >= 0)
        (void)!fchdir(attempt->home);
    file_cleanup(&attempt->home);
    json_decref(attempt->report);
    crash_free(attempt->result.crash);
    target_options_free(&attempt->own);
    invocation_free(&attempt->invocation);
    free(attempt->input_path);
    free((void *)attempt->input.data);
}
