#include "tools/coverage/replay.h"

#include "fuzz/run/chances.h"
#include "fuzz/run/run_files.h"
#include "fuzz/start_up.h"
#include "tools/coverage/builds.h"
#include "tools/runner/runner.h"
#include "tools/runner/stop.h"
#include "tools/text/format.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"

struct runs {
    const struct replay *replay;
    bool from_start;
    struct runner runner;
    ARRAY(struct module *) modules; /* ours, by the runner's index; NULL until needed */
    ARRAY(uint32_t) ids;            /* ours plus one, by the runner's id; 0 until needed */
    ARRAY(struct hit) hits;
    size_t cut_short;
};

static int translate(struct runs *runs, location *place, struct error *error)
{
    uint32_t index = location_module(*place);
    while (runs->modules.count <= index)
        array_push(&runs->modules, NULL);
    if (!runs->modules.items[index]) {
        struct module *theirs = program_module(runs->runner.rig.options.program, index);
        int code = builds_adopt(runs->replay->program, theirs, &runs->modules.items[index], error);
        if (code)
            return code;
    }
    *place = location_make(runs->modules.items[index]->index, location_address(*place));
    return 0;
}

static int add_hit(struct runs *runs, struct hit hit, struct error *error)
{
    while (runs->ids.count <= hit.id)
        array_push(&runs->ids, 0);
    uint32_t *number = &runs->ids.items[hit.id];
    if (!*number) {
        struct edge edge = program_edge(runs->runner.rig.options.program, hit.id);
        int code =
            translate(runs, &edge.branch, error) ?: translate(runs, &edge.destination, error);
        if (code)
            return code;
        *number = program_edge_id(runs->replay->program, edge) + 1;
    }
    if (*number)
        array_push(&runs->hits, (struct hit){*number - 1, hit.count});
    return 0;
}

static int run_file(struct runs *runs, const struct listed_input *file, struct error *error)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    if (file_read(file->path, INPUT_LIMIT, &data, &size, error)) {
        say_note("skipping an input: %s", error->message);
        return 0;
    }
    struct executor *executor = runs->runner.rig.tracing.executor;
    struct run_result result;
    struct hits hits;
    chances_replay(executor, runner_chance(runs->replay->subject->options.chance ?: file->chance));
    int code =
        executor_run(executor, (struct bytes){(uint8_t *)data, size}, 0, &result, &hits, error);
    runs->hits.count = 0;
    for (size_t i = 0; !code && i < hits.count; i++)
        code = add_hit(runs, hits.items[i], error);
    if (code)
        return code;
    runs->cut_short += result.outcome == OUTCOME_TIMEOUT;
    runs->replay->handler(runs->replay->context, file,
                          (struct hits){runs->hits.items, runs->hits.count});
    return 0;
}

static int run_all(struct runs *runs, struct bytes sample, struct error *error)
{
    const input_list *files = runs->replay->files;
    struct target_options *options = &runs->replay->subject->options;
    struct notes notes = say_notes();
    int code = runner_open(&runs->runner, options, sample, options->chance ?: files->items->chance,
                           &notes, error);
    if (!code)
        code = runner_choose_mode(&runs->runner, files, &notes, error);
    if (code)
        return code;
    options->tracer = runs->runner.rig.tracer; /* chosen, and announced, only once */
    AUTO_FREE const struct listed_input **order =
        run_files_order(runs->runner.rig.tracing.executor, files->items, files->count);
    struct progress progress = progress_begin("Running the inputs");
    for (size_t i = 0; !code && i < files->count; i++) {
        progress_update(&progress, i, files->count);
        code = run_file(runs, order[i], error);
    }
    progress_clear(&progress);
    if (runs->cut_short)
        say_note("the target timed out on %s; a larger -t may cover more",
                 format_plural(runs->cut_short, "input").text);
    return code;
}

static int run_from_start(struct runs *runs, struct bytes sample, struct error *error)
{
    const struct listed_input *first = runs->replay->files->items;
    const struct target_options *options = &runs->replay->subject->options;
    int code = runner_open_in(&runs->runner, start_up_mode(), options, sample,
                              options->chance ?: first->chance, &(struct notes){0}, error);
    runs->runner.rig.target.lingers = true; /* the start-up is over once it can only wait */
    return code ? code : run_file(runs, first, error);
}

static int run(void *context, struct error *error)
{
    struct runs *runs = context;
    struct bytes sample = run_files_sample(runs->replay->files);
    int code =
        runs->from_start ? run_from_start(runs, sample, error) : run_all(runs, sample, error);
    runner_close(&runs->runner);
    stop_catching_signals();
    free((void *)sample.data);
    array_free(&runs->modules);
    array_free(&runs->ids);
    array_free(&runs->hits);
    return code;
}

int replay_all(const struct replay *replay, struct error *error)
{
    return subject_visit(replay->subject, run, &(struct runs){replay}, error);
}

int replay_from_start(const struct replay *replay, struct error *error)
{
    return subject_visit(replay->subject, run, &(struct runs){replay, .from_start = true}, error);
}
