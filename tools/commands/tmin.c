/* tmin.c: shrinks one input while it shows the same bug, or else takes the same path. */
#include <errno.h>

#include "forkserver/server/readings.h"
#include "fuzz/crash/bug_trial.h"
#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/fill_runs.h"
#include "fuzz/crash/reduction.h"
#include "fuzz/store/stored_chance.h"
#include "tools/commands/commands.h"
#include "tools/options/check_options.h"
#include "tools/runner/examine.h"
#include "tools/runner/runner.h"
#include "tools/runner/stop.h"
#include "tools/text/format.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/rng.h"

struct tmin {
    const char *input, *output;
    bool edges_only, exit_is_crash, hang;
    struct check_options checks;
    struct target_options target;

    struct crash_setup setup;
    struct runner runner;
    /* What has to stay the same. Returns 1 if it does, 0 if not, or a negative errno. */
    int (*keeps)(struct tmin *tmin, struct bytes input, struct error *error);
    struct bug_trial bug;
    struct run_result result;
    uint64_t path;
    bool replayed; /* the outcome took the input's chance value */
};

static int keeps_bug(struct tmin *tmin, struct bytes input, struct error *error)
{
    return bug_trial_run(&tmin->bug, input, error);
}

static int keeps_result(struct tmin *tmin, struct bytes input, struct error *error)
{
    AUTO_CRASH struct crash *run = NULL;
    int code = crash_run_plain(&run, &tmin->setup, input, error);
    return code ? code
                : run->result.outcome == tmin->result.outcome &&
                      run->result.status == tmin->result.status;
}

static int trace_path(struct tmin *tmin, struct bytes input, uint64_t *path, struct error *error)
{
    struct run_result result;
    struct hits hits;
    int code = executor_run(tmin->runner.rig.tracing.executor, input, 0, &result, &hits, error);
    if (code)
        return code;
    *path = result.outcome + (tmin->edges_only ? 0 : result.checksum);
    for (size_t i = 0; tmin->edges_only && i < hits.count; i++)
        *path += rng_next(&(struct rng){hits.items[i].id});
    return 0;
}

static int keeps_path(struct tmin *tmin, struct bytes input, struct error *error)
{
    uint64_t path;
    int code = trace_path(tmin, input, &path, error);
    return code ? code : path == tmin->path;
}

/* An executor is only a short cut here, so a target that it cannot run is no error. */
static void choose_bug(struct tmin *tmin, const struct crash *crash, struct bytes input)
{
    json_auto_t *report = crash_report(crash, &tmin->setup, tmin->input);
    say_note("keeping the bug: %s in %s", crash->kind, crash_report_string(report, "place"));
    tmin->keeps = keeps_bug;
    tmin->bug = bug_trial_make(&tmin->setup, crash);
    if (crash->check && !crash->allocator)
        return;
    tmin->target.target.allocator = crash->allocator;
    tmin->target.timeout_ns = tmin->bug.setup.timeout_ns;
    struct run_result result;
    struct error ignored;
    if (!runner_open(&tmin->runner, &tmin->target, input, tmin->setup.chance, &(struct notes){0},
                     &ignored) &&
        !executor_run(tmin->runner.rig.tracing.executor, input, 0, &result, NULL, &ignored) &&
        result.outcome == OUTCOME_CRASH)
        tmin->bug.executor = tmin->runner.rig.tracing.executor;
}

static int choose_goal(struct tmin *tmin, struct bytes input, struct error *error)
{
    AUTO_CRASH struct crash *first = NULL;
    int code = (tmin->hang ? crash_run_plain : crash_examine)(&first, &tmin->setup, input, error);
    if (code)
        return code;
    tmin->result = first->result;
    tmin->replayed = first->chance != CHANCE_REAL;
    enum outcome outcome = first->result.outcome;
    if (tmin->hang != (outcome == OUTCOME_TIMEOUT))
        return error_set(error, -EINVAL,
                         tmin->hang ? "the target does not hang on %s: lower -t, or leave out -H"
                                    : "the target times out on %s: raise -t, or "
                                      "keep the hang with -H",
                         tmin->input);
    if (outcome == OUTCOME_CRASH) {
        choose_bug(tmin, first, input);
        return 0;
    }
    if (outcome != OUTCOME_EXIT || (tmin->exit_is_crash && first->result.status)) {
        json_auto_t *report = crash_report(first, &tmin->setup, tmin->input);
        say_note("keeping the outcome: the target %s", crash_report_string(report, "plain"));
        tmin->keeps = keeps_result;
        return 0;
    }
    say_note("the target does not crash: keeping its path");
    tmin->keeps = keeps_path;
    struct notes notes = say_notes();
    code = runner_open(&tmin->runner, &tmin->target, input, tmin->setup.chance, &notes, error);
    if (!code)
        code = runner_choose_mode(&tmin->runner, &(input_list){0}, &notes, error);
    return code ? code : trace_path(tmin, input, &tmin->path, error);
}

static int write_result(const struct tmin *tmin, struct bytes best, struct error *error)
{
    uint64_t chance = tmin->setup.chance;
    int code = file_write(tmin->output, best, error);
    if (code || chance == CHANCE_REAL)
        return code;
    if (!stored_chance_mark(tmin->output, chance) || tmin->replayed)
        say_note("to replay the clock and random bytes of %s anywhere, add --chance " CHANCE_FORMAT,
                 tmin->output, chance);
    return 0;
}

/* After Ctrl-C, the best input so far is the result. */
static int shrink_input(struct tmin *tmin, struct bytes input, struct error *error)
{
    struct reduction reduction;
    reduction_start(&reduction, tmin->setup.target, input);
    struct progress progress = progress_begin("Trying smaller inputs");
    struct bytes trial;
    int same = 0;
    for (uint64_t i = 0; same >= 0 && !*tmin->setup.stop && reduction_next(&reduction, &trial);
         i++) {
        progress_update(&progress, i, 0);
        if ((same = tmin->keeps(tmin, trial, error)) > 0)
            reduction_accept(&reduction);
    }
    progress_clear(&progress);
    int code =
        same < 0 && same != -EINTR ? same : write_result(tmin, reduction_best(&reduction), error);
    if (!code)
        say_note("%swrote %s: %s, down from %s", *tmin->setup.stop ? "interrupted; " : "",
                 tmin->output, format_plural(reduction_best(&reduction).size, "byte").text,
                 format_count(input.size).text);
    reduction_free(&reduction);
    return code;
}

static int minimize(struct tmin *tmin, struct error *error)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    int code = file_read(tmin->input, INPUT_LIMIT, &data, &size, error);
    if (code)
        return code;
    struct bytes input = {(const uint8_t *)data, size};
    if ((code = readings_require(input, tmin->input, tmin->target.target.port, error)))
        return code;
    tmin->setup = (struct crash_setup){&tmin->target.target,
                                       program_create(tmin->target.modules.items),
                                       tmin->target.timeout_ns,
                                       stop_on_signals(),
                                       check_options_choose(&tmin->checks, &tmin->target.target),
                                       target_options_chance(&tmin->target, tmin->input)};
    AUTO_FREE struct fill_runs *fills = alloc_zeroed(1, sizeof *fills);
    fills->setup = &tmin->setup;
    tmin->setup.fills = fills;
    struct notes notes = say_notes();
    code = examine_lingering(&tmin->target.target, &tmin->setup, tmin->input, &notes, error);
    if (!code)
        code = choose_goal(tmin, input, error);
    if (!code)
        code = shrink_input(tmin, input, error);
    fill_runs_close(fills);
    runner_close(&tmin->runner);
    program_destroy(tmin->setup.program);
    return code;
}

int cmd_tmin(int argc, char **argv)
{
    struct tmin tmin = {0};
    const struct flag flags[] = {
        {'i', "input", "FILE", "the input to shrink", flag_one_input, &tmin.input},
        {'o', "output", "FILE", "where to write the result", flag_text, &tmin.output},
        {'e', "edges-only", NULL, "for a path, keep edges whatever their counts", flag_switch,
         &tmin.edges_only},
        {'x', "exit-status", NULL, "keep a nonzero exit status in place of the path", flag_switch,
         &tmin.exit_is_crash},
        {'H', "hang", NULL, "keep a timeout", flag_switch, &tmin.hang},
        {0},
    };
    const struct usage usage = {
        .command = "tmin",
        .synopsis = "-i FILE -o FILE [options] -- TARGET [ARGUMENT...]",
        .about =
            "Shrinks an input while it shows the same bug. An input that does not crash keeps\n"
            "its path.",
        .groups = {{"Options", flags},
                   target_options_group(&tmin.target),
                   check_options_group(&tmin.checks)},
        .takes_target = true,
    };
    struct operands operands = options_parse(&usage, argc, argv);
    if (!tmin.input || !tmin.output)
        options_fail(&usage, "name the input with -i and a file for the result with -o");
    struct error error;
    tmin.target.entry.inputs = (const char *[]){tmin.input, NULL};
    bool failed =
        target_options_finish(&tmin.target, operands.target, &error) || minimize(&tmin, &error);
    check_options_free(&tmin.checks);
    target_options_free(&tmin.target);
    return failed ? say_error(&error) : 0;
}
