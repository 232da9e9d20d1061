/* showmap.c: lists the edges that inputs take, as afl-showmap does. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/run/chances.h"
#include "fuzz/run/lingering.h"
#include "fuzz/run/run_files.h"
#include "tools/commands/commands.h"
#include "tools/commands/edge_map.h"
#include "tools/commands/map_files.h"
#include "tools/runner/runner.h"
#include "tools/text/edge_list.h"
#include "tools/text/format.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"

struct showmap {
    word_list inputs, lists;
    const char *output;
    bool addresses, merge, edges_only, raw, binary, tuples, quiet;
    struct target_options target;
    word_list command; /* the target's, if an argument had to be replaced */

    struct map_files files;
    struct runner runner;
    struct edge_map map;
    ARRAY(struct hit) merged; /* by edge id: the highest count */
    size_t edges;             /* in the last map written */
    uint64_t outcomes[OUTCOME_COUNT];
};

static bool is_type(const char *path, mode_t type)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* `showmap -- ./target file` is the usual way to run afl-showmap on one file. The executor has to
 * know which argument is the input: take the last that names a file, unless stdin holds data. */
static void find_input_argument(struct showmap *showmap)
{
    struct target *target = &showmap->target.target;
    const char **input = NULL;
    int waiting = 0;
    if (ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting)
        return;
    for (const char *const *word = target->argv; *word; word++) {
        if (strstr(*word, "@@"))
            return;
        word_list_add(&showmap->command, *word);
    }
    for (size_t i = 1; i < showmap->command.count; i++)
        if (is_type(showmap->command.items[i], S_IFREG))
            input = &showmap->command.items[i];
    if (!input)
        return;
    word_list_add(&showmap->inputs, *input);
    const char *dot = strrchr(basename(*input), '.');
    if (dot && dot[1] && !target->extension)
        target->extension = dot + 1;
    *input = "@@";
    target->argv = showmap->command.items;
}

/* Written in place, not renamed: the path may be a device or a pipe. */
static int write_map(struct showmap *showmap, const char *path, struct hits hits,
                     struct error *error)
{
    bool to_stdout = strcmp(path, "-") == 0;
    int code = to_stdout ? 0 : map_files_check(&showmap->files, path, error);
    if (code)
        return code;
    FILE *out = to_stdout ? stdout : fopen(path, "we");
    if (!out)
        return error_system(error, "cannot write %s", path);
    if (showmap->addresses) {
        edge_list_print(out, showmap->runner.rig.options.program, hits);
    } else {
        struct bytes text = edge_map_render(&showmap->map, hits);
        if (out != stdout)
            setvbuf(out, NULL, _IONBF, 0);
        fwrite(text.data, 1, text.size, out);
    }
    showmap->edges = hits.count;
    bool failed = ferror(out);
    if ((out == stdout ? fflush(out) : fclose(out)) || failed)
        return error_system(error, "cannot write %s", path);
    return 0;
}

static int run(struct showmap *showmap, struct bytes input, struct hits *hits, struct error *error)
{
    struct run_result result;
    int code = executor_run(showmap->runner.rig.tracing.executor, input, 0, &result, hits, error);
    if (code)
        return code;
    showmap->outcomes[result.outcome]++;
    /* afl-cmin drops the inputs whose map is empty. */
    enum outcome wanted =
        options_variable_on("AFL_CMIN_CRASHES_ONLY") ? OUTCOME_CRASH : OUTCOME_EXIT;
    if (showmap->tuples && result.outcome != wanted &&
        (result.outcome > OUTCOME_CRASH || !options_variable_on("AFL_CMIN_ALLOW_ANY")))
        hits->count = 0;
    return 0;
}

static void merge(struct showmap *showmap, struct hits hits)
{
    while (showmap->merged.count < program_edge_count(showmap->runner.rig.options.program))
        array_push(&showmap->merged, (struct hit){(uint32_t)showmap->merged.count});
    for (const struct hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
        uint32_t *highest = &showmap->merged.items[hit->id].count;
        *highest = MAX(*highest, hit->count);
    }
}

static int write_merged(struct showmap *showmap, struct error *error)
{
    size_t kept = 0;
    array_each (hit, &showmap->merged)
        if (hit->count)
            showmap->merged.items[kept++] = *hit;
    return write_map(showmap, showmap->output, (struct hits){showmap->merged.items, kept}, error);
}

static int map_file(struct showmap *showmap, const struct listed_input *file, struct error *error)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    struct hits hits;
    int code = file_read(file->path, INPUT_LIMIT, &data, &size, error);
    if (code || (code = run(showmap, (struct bytes){(uint8_t *)data, size}, &hits, error)))
        return code;
    if (showmap->merge) {
        merge(showmap, hits);
        return 0;
    }
    AUTO_FREE char *path = map_files_place(&showmap->files, file, showmap->output);
    if (strchr(file->name, '/')) {
        AUTO_FREE char *parent = alloc_copy(path, (size_t)(strrchr(path, '/') - path));
        code = file_make_directories(parent, error);
    }
    return code ? code : write_map(showmap, path, hits, error);
}

static int map_each(struct showmap *showmap, struct error *error)
{
    input_list *files = &showmap->files.inputs;
    struct executor *executor = showmap->runner.rig.tracing.executor;
    target_options_set_chances(&showmap->target, files);
    AUTO_FREE const struct listed_input **order =
        run_files_order(executor, files->items, files->count);
    uint64_t present = executor_chance(executor);
    struct progress progress = progress_begin("Running the inputs");
    int code = 0;
    for (size_t i = 0; !code && i < files->count; i++) {
        progress_update(&progress, i, files->count);
        executor_set_chance(executor, present);
        chances_replay(executor, order[i]->chance);
        code = map_file(showmap, order[i], error);
    }
    progress_clear(&progress);
    return code;
}

static int prepare_directory(const struct showmap *showmap, struct error *error)
{
    if (strcmp(showmap->output, "-") == 0)
        return error_set(error, -EINVAL,
                         "many inputs give a map for each: name a directory with -o, "
                         "or add -C for one map of all");
    return file_make_directories(showmap->output, error);
}

static int list_inputs(struct showmap *showmap, const struct notes *notes, struct error *error)
{
    int code = 0;
    array_each (path, &showmap->inputs)
        if (!code)
            code = map_files_add(&showmap->files, *path, showmap->output, notes, error);
    array_each (list, &showmap->lists)
        if (!code)
            code = map_files_add_list(&showmap->files, *list, showmap->output, notes, error);
    if (code || showmap->files.inputs.count)
        return code;
    const word_list *given = showmap->inputs.count ? &showmap->inputs : &showmap->lists;
    return error_set(error, -ENOENT, "%s holds no inputs", given->items[0]);
}

static int check_lingering(struct showmap *showmap, const input_list *files,
                           const struct notes *notes, struct error *error)
{
    struct rig *rig = &showmap->runner.rig;
    return lingering_decide_apart(&(struct lingering){&rig->target, &rig->options, notes}, files,
                                  error);
}

static int map_many(struct showmap *showmap, const struct notes *notes, struct error *error)
{
    const input_list *files = &showmap->files.inputs;
    int code = showmap->merge ? 0 : prepare_directory(showmap, error);
    struct bytes sample = run_files_sample(files);
    if (!code)
        code = runner_open(&showmap->runner, &showmap->target, sample, showmap->target.chance,
                           notes, error);
    /* The comparison's runs would show among the target's output. */
    if (!code)
        code = showmap->target.target.show_output
                   ? check_lingering(showmap, files, notes, error)
                   : runner_choose_mode(&showmap->runner, files, notes, error);
    showmap->map.program = showmap->runner.rig.options.program;
    if (!code)
        code = map_each(showmap, error);
    if (!code && showmap->merge)
        code = write_merged(showmap, error);
    runner_close(&showmap->runner);
    free((void *)sample.data);
    return code;
}

/* A run that times out is repeated if the target turns out to linger. */
static int run_one(struct showmap *showmap, struct bytes input, struct hits *hits,
                   const struct notes *notes, struct error *error)
{
    const struct target *target = &showmap->runner.rig.target;
    int code = run(showmap, input, hits, error);
    if (code || !showmap->outcomes[OUTCOME_TIMEOUT] || target->lingers)
        return code;
    input_list seeds = lingering_seeds_near(showmap->inputs.items[0]);
    code = check_lingering(showmap, &seeds, notes, error);
    listing_free_inputs(&seeds);
    if (code || !target->lingers)
        return code;
    showmap->outcomes[OUTCOME_TIMEOUT] = 0;
    return run(showmap, input, hits, error);
}

static int map_one(struct showmap *showmap, const struct notes *notes, struct error *error)
{
    AUTO_FREE char *data = NULL;
    struct bytes input;
    int code = file_read(showmap->inputs.items[0], INPUT_LIMIT, &data, &input.size, error);
    if (code)
        return code;
    input.data = (uint8_t *)data;
    struct hits hits;
    code = runner_open(&showmap->runner, &showmap->target, input,
                       target_options_chance(&showmap->target, showmap->inputs.items[0]), notes,
                       error);
    showmap->map.program = showmap->runner.rig.options.program;
    if (!code)
        code = run_one(showmap, input, &hits, notes, error);
    if (!code)
        code = write_map(showmap, showmap->output, hits, error);
    runner_close(&showmap->runner);
    return code;
}

static void summarize(const struct showmap *showmap, bool many)
{
    static const char *const endings[] = {
        [OUTCOME_CRASH] = "crashed",
        [OUTCOME_TIMEOUT] = "timed out",
        [OUTCOME_LIMIT] = "used too much memory, disk or processes",
    };
    uint64_t total = showmap->outcomes[OUTCOME_EXIT];
    for (enum outcome outcome = OUTCOME_CRASH; outcome < OUTCOME_COUNT; outcome++) {
        total += showmap->outcomes[outcome];
        if (showmap->outcomes[outcome])
            say_note("the target %s on %s", endings[outcome],
                     format_plural(showmap->outcomes[outcome], "input").text);
    }
    if (many && !showmap->merge)
        say_note("wrote %s to %s", format_plural(total, "map").text, showmap->output);
    else if (strcmp(showmap->output, "-") != 0)
        say_note("wrote %s of %s to %s", format_plural(showmap->edges, "edge").text,
                 format_plural(total, "input").text, showmap->output);
}

/* Without -i and -I, the input is one of the target's arguments, or else standard input. */
static int choose_input(struct showmap *showmap, struct error *error)
{
    if (!showmap->target.target.input_file)
        find_input_argument(showmap);
    if (showmap->inputs.count)
        return 0;
    if (isatty(STDIN_FILENO))
        return error_set(error, -EINVAL, "no input: name a file or a directory with -i");
    word_list_add(&showmap->inputs, "/dev/stdin");
    return 0;
}

/* afl-cmin keeps an array of AFL_MAP_SIZE edges, which the indexes of -Z have to fit. */
static int read_map_size(uint64_t *size, struct error *error)
{
    *size = EDGE_MAP_BINARY_SIZE;
    const char *text = getenv("AFL_MAP_SIZE");
    if (!text || !*text)
        return 0;
    const char *rest = options_read_number(text, size);
    if (!rest || *rest || !*size)
        return error_set(error, -EINVAL, "AFL_MAP_SIZE is '%s': set it to a number above 0", text);
    return 0;
}

static int show(struct showmap *showmap)
{
    struct error error;
    if (!showmap->inputs.count && !showmap->lists.count && choose_input(showmap, &error))
        return say_error(&error);
    showmap->map = (struct edge_map){
        .format = showmap->tuples   ? MAP_TUPLES
                  : showmap->binary ? MAP_BINARY
                                    : MAP_LINES,
        .value = showmap->edges_only ? MAP_ONE
                 : showmap->raw      ? MAP_COUNT
                                     : MAP_CLASS,
    };
    if (showmap->tuples && read_map_size(&showmap->map.tuple_indexes, &error))
        return say_error(&error);
    bool quiet = showmap->quiet || showmap->tuples;
    bool many = showmap->lists.count || showmap->inputs.count > 1 ||
                is_type(showmap->inputs.items[0], S_IFDIR);
    struct notes notes = quiet ? (struct notes){0} : say_notes();
    if (list_inputs(showmap, &notes, &error) ||
        (many ? map_many(showmap, &notes, &error) : map_one(showmap, &notes, &error)))
        return say_error(&error);
    if (!quiet)
        summarize(showmap, many);
    return many || showmap->outcomes[OUTCOME_EXIT] ? 0 : 2;
}

int cmd_showmap(int argc, char **argv)
{
    struct showmap showmap = {.output = "-"};
    const struct flag flags[] = {
        {'i', "input", "PATH", "a file or a directory (repeatable); default: stdin", flag_list,
         &showmap.inputs},
        {'I', "input-list", "FILE", "a file that names the inputs, one a line", flag_list,
         &showmap.lists},
        {'o', "output", "PATH", "the map, or a directory for one each; default: -", flag_text,
         &showmap.output},
        {0, "addresses", NULL, "print branch, destination and exact count", flag_switch,
         &showmap.addresses},
        {'C', "merge", NULL, "one map for all inputs", flag_switch, &showmap.merge},
        {'e', "edges-only", NULL, "write 1 for every edge", flag_switch, &showmap.edges_only},
        {'r', "raw", NULL, "write counts, not their classes", flag_switch, &showmap.raw},
        {'b', "binary", NULL, "write a 64 KiB binary map", flag_switch, &showmap.binary},
        {'Z', "tuples", NULL, "write one number for each edge, for afl-cmin", flag_switch,
         &showmap.tuples},
        {'q', "quiet", NULL, "print only errors", flag_switch, &showmap.quiet},
        /* afl-cmin's name for -f. */
        {'H', NULL, "FILE", NULL, flag_text, &showmap.target.target.input_file},
        {'s', .parse = flag_ignored},
        {'c', .parse = flag_ignored},
        {0},
    };
    const struct usage usage = {
        .command = "showmap",
        .synopsis = "[options] -- TARGET [ARGUMENT...]",
        .about = "Lists the edges that an input takes, as INDEX:CLASS lines like afl-showmap's.\n"
                 "Exits with 2 if a single input crashes or times out.",
        .groups = {{"Options", flags}, target_options_group(&showmap.target)},
        .takes_target = true,
    };
    struct operands operands = options_parse(&usage, argc, argv);
    struct error error;
    showmap.target.entry.inputs = showmap.inputs.items;
    int status = target_options_finish(&showmap.target, operands.target, &error) ? say_error(&error)
                                                                                 : show(&showmap);
    edge_map_free(&showmap.map);
    map_files_free(&showmap.files);
    array_free(&showmap.inputs);
    array_free(&showmap.lists);
    array_free(&showmap.merged);
    array_free(&showmap.command);
    target_options_free(&showmap.target);
    return status;
}
