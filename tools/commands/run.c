/* run.c: runs the plain binary on inputs and on stored bugs, and says how each ended. */
#include <errno.h>

#include "fuzz/crash/checkable.h"
#include "fuzz/crash/crash_text.h"
#include "fuzz/crash/report_fields.h"
#include "tools/commands/commands.h"
#include "tools/options/check_options.h"
#include "tools/rerun/attempt.h"
#include "tools/rerun/debugger.h"
#include "tools/text/format.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/text.h"

#define EXIT_FAILS 2

struct run {
    struct attempt_options options;
    bool json, gdb;
    size_t failures, errors;
    size_t newly_fixed; /* stored bugs that are open, and passed */
};

static bool fails(const struct attempt *attempt)
{
    return attempt->result.crash->result.outcome != OUTCOME_EXIT &&
           !crash_report_flag(attempt->report, "ignored");
}

static void print_report(const struct run *run, const json_t *report)
{
    AUTO_FREE char *text = run->json ? json_dumps(report, JSON_INDENT(2)) : crash_text(report);
    printf("%s%s", text, run->json ? "\n" : "");
}

static int run_alone(const struct run *run, const struct run_case *run_case)
{
    struct error error;
    bool is_bug = run_case->bug.report;
    int parent = run->gdb ? debugger_fork(&error) : 0;
    if (parent < 0)
        return say_error(&error);
    struct attempt attempt;
    int code = attempt_run(&attempt, run_case, &run->options, &error);
    int status = 0;
    if (!code) {
        print_report(run, attempt.report);
        status = fails(&attempt) ? EXIT_FAILS : 0;
    }
    if (!code && attempt.result.doubt && is_bug)
        code = error_set(&error, -ENODATA, "that shows nothing: %s", attempt.result.doubt);
    if (!code && run->gdb && crash_has_cause(attempt.result.crash))
        code = debugger_attach(parent, attempt.result.crash, &attempt.setup, attempt.input, &error);
    else if (!code && run->gdb)
        say_note("there is no fault for gdb to stop at");
    attempt_end(&attempt);
    return code ? say_error(&error) : status;
}

/* `report` is NULL if the case could not be run, and `problem` if its result holds. */
static void print_record(const char *path, const char *result, const json_t *report,
                         const char *problem)
{
    json_auto_t *record = json_pack("{ssssss*}", "input", path, "result", result, "error", problem);
    if (report)
        json_object_update(record, (json_t *)report);
    json_dumpf(record, stdout, JSON_COMPACT);
    putchar('\n');
}

static void print_line(const char *path, const char *result, const json_t *report,
                       const char *problem)
{
    printf("%-5s %s: ", result, path);
    if (problem)
        puts(problem);
    else if (json_object_get(report, "kind"))
        printf("%s in %s%s\n", crash_report_string(report, "kind"),
               crash_report_string(report, "place"),
               crash_report_flag(report, "ignored") ? " (ignored)" : "");
    else
        puts(crash_report_string(report, "plain"));
}

/* Returns false if it was interrupted. */
static bool run_in_batch(struct run *run, const struct run_case *run_case)
{
    struct error error;
    struct attempt attempt;
    int code = attempt_run(&attempt, run_case, &run->options, &error);
    const char *reason = code ? error.message : attempt.result.doubt;
    bool failed = !reason && fails(&attempt), passed = !reason && !failed;
    run->errors += reason != NULL;
    run->failures += failed;
    run->newly_fixed += passed && !crash_has_cause(attempt.result.crash) && run_case->bug.report &&
                        !run_case->bug.fixed && !attempt.has_other_arguments;

    AUTO_FREE char *path = text_printable(run_case->path);
    AUTO_FREE char *problem = reason ? text_printable(reason) : NULL;
    const char *result = reason ? "error" : failed ? "fail" : "pass";
    (run->json ? print_record : print_line)(path, result, attempt.report, problem);
    fflush(stdout);
    if (passed && attempt.has_other_arguments)
        say_note("%s was found with other arguments; leave out the target to use those", path);
    attempt_end(&attempt);
    return code != -EINTR;
}

static int run_batch(struct run *run, const struct cases *cases)
{
    size_t done = 0;
    while (done < cases->list.count && run_in_batch(run, &cases->list.items[done++]))
        continue;
    say_note("%s: %zu passed, %zu failed, %zu could not be tested",
             format_plural(cases->list.count, "input").text, done - run->failures - run->errors,
             run->failures, run->errors + cases->list.count - done);
    if (run->newly_fixed)
        say_note("resuming the campaign marks the bugs that pass as fixed");
    return run->failures ? EXIT_FAILS : run->errors > 0;
}

static int run_all(struct run *run, const struct usage *usage, const word_list *operands)
{
    bool has_target = *run->options.typed.argv;
    struct cases cases = {.is_batch = operands->count > 1};
    struct error error;
    int code = 0;
    for (size_t i = 0; !code && i < operands->count; i++)
        code = cases_add(&cases, operands->items[i], has_target, &error);
    array_each (each, &cases.list)
        if (!code && !has_target && !each->bug.report && !each->is_damaged)
            options_fail(usage, "no target given: end the command with '-- ./target @@'");
    bool is_one = cases.list.count == 1 && (run->gdb || !cases.is_batch);
    if (!code && run->gdb && !is_one)
        options_fail(usage, "--gdb takes one input or one bug's folder, and there are %zu",
                     cases.list.count);
    int status = code ? say_error(&error) : 0;
    if (!code)
        status = is_one ? run_alone(run, cases.list.items) : run_batch(run, &cases);
    cases_free(&cases);
    return status;
}

static void say_unusable_checks(const struct target *target, check_set checks)
{
    AUTO_FREE char *program = NULL;
    struct notes notes = say_notes();
    if (!command_examine(target, &program, &(enum program_kind){0}, &(struct error){0}))
        crash_say_unusable_checks(program, checks, &notes);
}

int cmd_run(int argc, char **argv)
{
    bool show_output = false, heap_check = false;
    struct check_options checks;
    struct target_options options;
    struct run run = {.options.given = &options};
    word_list operands = {0};
    const struct flag flags[] = {
        {0, "json", NULL, "print JSON: a line for each, if there are many", flag_switch, &run.json},
        {0, "gdb", NULL, "start gdb, stopped at the fault", flag_switch, &run.gdb},
        {0, "show-output", NULL, "let the target's output through", flag_switch, &show_output},
        {0, "heap-check", NULL, "check memory even with --no-sandbox", flag_switch, &heap_check},
        {0},
    };
    const struct usage usage = {
        .command = "run",
        .synopsis = "[options] PATH... [-- TARGET [ARGUMENT...]]",
        .about = "Runs the plain binary on files, on the files in directories, and on the bugs of\n"
                 "output directories, which need no TARGET. Prints a report for one input, and a\n"
                 "line for each of many. Exits with 2 if any crashes, hangs or passes a limit.",
        .groups = {{"Options", flags},
                   target_options_group(&options),
                   check_options_group(&checks)},
        .operand_count = 1,
        .takes_target = true,
        .all_operands = &operands,
    };
    const char *const *target = options_parse(&usage, argc, argv).target;
    struct error error;
    run.options.typed = options.target;
    run.options.typed.argv = target;
    run.options.typed.show_output = show_output;
    options.entry.inputs = operands.items;
    options.target.runs_once = true;
    int status = *target && target_options_finish(&options, target, &error) ? say_error(&error) : 0;
    options.target.show_output |= show_output;
    run.options.program = program_create(options.modules.items);
    if (!status && (heap_check || !options.target.unconfined))
        run.options.checks = check_options_choose(&checks, &options.target);
    run.options.ignored = check_options_ignored(&checks);
    if (!status && *target)
        say_unusable_checks(&options.target, run.options.checks);
    if (!status)
        status = run_all(&run, &usage, &operands);
    program_destroy(run.options.program);
    check_options_free(&checks);
    target_options_free(&options);
    array_free(&operands);
    return status;
}
