/* run.c: runs the plain binary on one input and says how it ended. */
#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/crash_text.h"
#include "tools/commands/commands.h"
#include "tools/options/target_options.h"
#include "tools/runner/stop.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"

static int print_run(const struct crash_setup *setup, const char *path, bool json,
                     struct error *error)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    AUTO_CRASH struct crash *crash = NULL;
    if (file_read(path, INPUT_LIMIT, &data, &size, error) ||
        crash_examine(&crash, setup, (struct bytes){(const uint8_t *)data, size}, error))
        return say_error(error);
    json_auto_t *report = crash_report(crash, setup, path);
    AUTO_FREE char *text = json ? json_dumps(report, JSON_INDENT(2)) : crash_text(report);
    printf("%s%s", text, json ? "\n" : "");
    return crash->result.outcome == OUTCOME_EXIT ? 0 : 2;
}

int cmd_run(int argc, char **argv)
{
    bool json = false, show_output = false, heap_check = false, no_heap_check = false;
    struct target_options options;
    const struct flag flags[] = {
        {0, "json", NULL, "print the report as JSON", flag_switch, &json},
        {0, "show-output", NULL, "let the target's output through", flag_switch, &show_output},
        {0, "no-heap-check", NULL, "do not repeat the run to look for heap errors", flag_switch,
         &no_heap_check},
        {0, "heap-check", NULL, "repeat it even with --no-sandbox", flag_switch, &heap_check},
        {0},
    };
    const struct usage usage = {
        .command = "run",
        .synopsis = "[options] INPUT -- TARGET [ARGUMENT...]",
        .about = "Runs the plain binary on one input and prints the outcome, with a report for a\n"
                 "crash or a heap error. Exits with 0, or 2 for a crash, a timeout or a limit.",
        .groups = {{"Options", flags}, target_options_group(&options)},
        .operand_count = 1,
        .takes_target = true,
    };
    struct operands operands = options_parse(&usage, argc, argv);
    struct error error;
    int status = target_options_finish(&options, operands.target, &error) ? say_error(&error) : 0;
    options.target.show_output |= show_output;
    struct crash_setup setup = {&options.target,
                                program_create(options.modules.items),
                                options.timeout_ns,
                                stop_on_signals(),
                                !no_heap_check && (heap_check || !options.target.unconfined),
                                target_options_chance(&options, operands.words[0])};
    if (!status)
        status = print_run(&setup, operands.words[0], json, &error);
    program_destroy(setup.program);
    target_options_free(&options);
    return status;
}
