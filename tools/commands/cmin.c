/* cmin.c: copies the fewest and smallest inputs that keep a corpus's coverage. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/run/distill.h"
#include "fuzz/run/run_files.h"
#include "fuzz/store/stored_chance.h"
#include "tools/commands/commands.h"
#include "tools/runner/runner.h"
#include "tools/text/format.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"

struct cmin {
    word_list inputs;
    const char *output;
    bool crashes_only, allow_crashes;
    struct target_options target;

    input_list files;
    struct runner runner;
    struct progress progress;
    struct distill distill;
    size_t done, last_index;
    bool started_over; /* the files have not all come in order of size */
    uint64_t usable, left_out[OUTCOME_COUNT];
};

static bool is_wanted(const struct cmin *cmin, enum outcome outcome)
{
    if (outcome == OUTCOME_CRASH)
        return cmin->crashes_only || cmin->allow_crashes;
    return outcome == OUTCOME_EXIT && !cmin->crashes_only;
}

/* Each start-up's files come together, from the smallest up, so those of the next have to be judged
 * without the larger ones before them. */
static void start_over(struct cmin *cmin)
{
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        memset(executor_seen(cmin->runner.rig.tracing.executor, outcome), 0,
               program_edge_count(cmin->runner.rig.options.program));
    cmin->started_over = true;
}

static int consider(void *context, const struct listed_input *file, struct bytes input,
                    const struct run_result *first, struct error *error)
{
    struct cmin *cmin = context;
    struct executor *executor = cmin->runner.rig.tracing.executor;
    size_t index = (size_t)(file - cmin->files.items);
    progress_update(&cmin->progress, cmin->done++, cmin->files.count);
    if (index < cmin->last_index)
        start_over(cmin);
    cmin->last_index = index;

    struct run_result result = *first;
    if ((result.novel || cmin->started_over) && is_wanted(cmin, result.outcome)) {
        struct hits hits;
        int code = executor_run(executor, input, 0, &result, &hits, error);
        if (code)
            return code;
        if (is_wanted(cmin, result.outcome))
            distill_offer(&cmin->distill, index, hits, executor_seen(executor, result.outcome));
    }
    *(is_wanted(cmin, result.outcome) ? &cmin->usable : &cmin->left_out[result.outcome]) += 1;
    return 0;
}

static int list_files(struct cmin *cmin, const struct notes *notes, struct error *error)
{
    name_list present = {0};
    listing_names(&present, cmin->output, "");
    size_t count = present.count;
    listing_free_names(&present);
    if (count)
        return error_set(error, -EEXIST, "%s is not empty: name a new directory with -o",
                         cmin->output);
    array_each (path, &cmin->inputs) {
        int code = listing_inputs(&cmin->files, *path, cmin->output, notes, error);
        if (code)
            return code;
    }
    if (!cmin->files.count)
        return error_set(error, -ENOENT, "%s holds no inputs", cmin->inputs.items[0]);
    target_options_set_chances(&cmin->target, &cmin->files);
    listing_sort_by_size(&cmin->files);
    return 0;
}

/* Keeps the file's name, with a number before it if another input has taken that. */
static int copy_out(const struct cmin *cmin, const struct listed_input *file, struct error *error)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    int code = file_read(file->path, INPUT_LIMIT, &data, &size, error);
    AUTO_FREE char *path = alloc_format("%s/%s", cmin->output, basename(file->path));
    for (size_t number = (size_t)(file - cmin->files.items); access(path, F_OK) == 0; number++) {
        free(path);
        path = alloc_format("%s/%zu-%.230s", cmin->output, number, basename(file->path));
    }
    if (!code)
        code = file_write(path, (struct bytes){(uint8_t *)data, size}, error);
    if (!code && stored_chance_of_file(path) != file->chance)
        stored_chance_mark(path, file->chance);
    return code;
}

static void note_left_out(const struct cmin *cmin)
{
    static const char *const reasons[OUTCOME_COUNT] = {
        [OUTCOME_EXIT] = "did not crash",
        [OUTCOME_CRASH] = "crashed; -A keeps those too, and -C only those",
        [OUTCOME_TIMEOUT] = "timed out; a larger -t keeps those",
        [OUTCOME_LIMIT] = "used too much memory, disk or processes",
    };
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (cmin->left_out[outcome])
            say_note("left out %s on which the target %s",
                     format_plural(cmin->left_out[outcome], "input").text, reasons[outcome]);
}

static int write_chosen(struct cmin *cmin, struct error *error)
{
    note_left_out(cmin);
    if (!cmin->distill.inputs.count)
        return error_set(error, -ENODATA, "%s, so there is nothing to keep",
                         cmin->usable ? "no input takes any edge in the traced modules"
                                      : "every input was left out");
    distill_choose(&cmin->distill);
    int code = file_make_directories(cmin->output, error);
    size_t kept = 0;
    array_each (input, &cmin->distill.inputs)
        if (!code && input->needed) {
            code = copy_out(cmin, &cmin->files.items[input->tag], error);
            kept++;
        }
    if (!code)
        say_note("kept %s of %s in %s", format_count(kept).text,
                 format_plural(cmin->files.count, "input").text, cmin->output);
    return code;
}

static int minimize(struct cmin *cmin, struct error *error)
{
    struct notes notes = say_notes();
    int code = list_files(cmin, &notes, error);
    if (code)
        return code;
    struct bytes sample = run_files_sample(&cmin->files);
    code =
        runner_open(&cmin->runner, &cmin->target, sample, cmin->files.items->chance, &notes, error);
    if (!code)
        code = runner_choose_mode(&cmin->runner, &cmin->files, &notes, error);
    cmin->progress = progress_begin("Running the inputs");
    if (!code)
        code = run_files(cmin->runner.rig.tracing.executor, cmin->files.items, cmin->files.count,
                         consider, cmin, &notes, error);
    progress_clear(&cmin->progress);
    runner_close(&cmin->runner);
    free((void *)sample.data);
    return code ? code : write_chosen(cmin, error);
}

int cmd_cmin(int argc, char **argv)
{
    struct cmin cmin = {.crashes_only = options_variable_on("AFL_CMIN_CRASHES_ONLY"),
                        .allow_crashes = options_variable_on("AFL_CMIN_ALLOW_ANY")};
    const struct flag flags[] = {
        {'i', "input", "DIR", "the corpus; may be repeated", flag_list, &cmin.inputs},
        {'o', "output", "DIR", "a new or empty directory for the result", flag_text, &cmin.output},
        {'e', "edges-only", NULL, "keep edges, whatever their counts", flag_switch,
         &cmin.distill.edges_only},
        {'C', "crashes-only", NULL, "keep only inputs that crash", flag_switch, &cmin.crashes_only},
        {'A', "allow-crashes", NULL, "keep inputs that crash too", flag_switch,
         &cmin.allow_crashes},
        {'T', NULL, "THREADS", NULL, flag_ignored},
        {0},
    };
    const struct usage usage = {
        .command = "cmin",
        .synopsis = "-i DIR -o DIR [options] -- TARGET [ARGUMENT...]",
        .about = "Copies a small part of a corpus that has all of its coverage.",
        .groups = {{"Options", flags}, target_options_group(&cmin.target)},
        .takes_target = true,
    };
    struct operands operands = options_parse(&usage, argc, argv);
    if (!cmin.inputs.count || !cmin.output)
        options_fail(&usage, "name the corpus with -i and a directory for the result with -o");
    struct error error;
    cmin.target.entry.inputs = cmin.inputs.items;
    bool failed =
        target_options_finish(&cmin.target, operands.target, &error) || minimize(&cmin, &error);
    distill_free(&cmin.distill);
    listing_free_inputs(&cmin.files);
    array_free(&cmin.inputs);
    target_options_free(&cmin.target);
    return failed ? say_error(&error) : 0;
}
