/* coverage.c: `slime-pt coverage`, which shows and exports what a campaign or a corpus reaches. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tools/commands/commands.h"
#include "tools/coverage/as_json.h"
#include "tools/coverage/as_text.h"
#include "tools/coverage/builds.h"
#include "tools/coverage/drcov.h"
#include "tools/coverage/lcov.h"
#include "tools/coverage/reaching.h"
#include "tools/text/format.h"
#include "tools/text/place.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"

enum format {
    FORMAT_TABLE,
    FORMAT_LCOV,
    FORMAT_DRCOV,
    FORMAT_JSON,
};

struct request {
    enum format format;
    const char *output, *reaching;
    bool all, json;
    struct subject given; /* its command is NULL unless one was given */

    struct reach reach;
    struct collection ours, other; /* the other's path is NULL without --against */
    json_t *notes;
};

static void keep_note(void *context, const char *line)
{
    say_note("%s", line);
    json_array_append_new(context, place_text_json(line));
}

static struct subject *first_subject(const struct collection *collection)
{
    return collection->groups.count ? collection->groups.items->subject : NULL;
}

static bool is_corpus(const struct collection *collection)
{
    return collection->path && !collection->instances.count;
}

/* A corpus runs under the command that is given, or else under that of the other side. */
static int choose_subjects(struct request *request, struct error *error)
{
    struct collection *sides[] = {&request->ours, &request->other};
    bool given = request->given.options.target.argv;
    struct subject *subject =
        given ? &request->given : first_subject(sides[0]) ?: first_subject(sides[1]);
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (is_corpus(sides[i]) && !subject)
            return error_set(error, -EINVAL,
                             "%s holds no campaign. To measure it as a corpus, end the command "
                             "with '-- ./target @@'",
                             sides[i]->path);
        if (given || is_corpus(sides[i]))
            collection_move(sides[i], subject);
        else if (request->given.options.modules.count && first_subject(sides[i]))
            collection_move(sides[i], first_subject(sides[i]));
    }
    return 0;
}

static int check_comparable(const struct request *request, struct error *error)
{
    const struct collection *ours = &request->ours, *other = &request->other;
    if (!other->covered.edges.count || builds_comparable(&ours->covered, &other->covered))
        return 0;
    return error_set(error, -EINVAL,
                     "%s and %s cover different programs: end the command with the one to run both "
                     "on, as in '-- ./target @@'",
                     ours->path, other->path);
}

static int measure_other(struct request *request, struct error *error)
{
    struct collection *ours = &request->ours, *other = &request->other;
    int code = collection_measure(other, error);
    if (other->is_moved || !first_subject(ours) ||
        (!code && builds_comparable(&ours->covered, &other->covered)))
        return code ?: check_comparable(request, error);
    notes_say(&other->notes, "%s is of another build, so its queue runs under the command of %s",
              other->path, ours->path);
    collection_move(other, first_subject(ours));
    return collection_measure(other, error) ?: check_comparable(request, error);
}

static int measure(struct request *request, struct error *error)
{
    int code = collection_open(&request->ours, error);
    if (!code && request->other.path)
        code = collection_open(&request->other, error);
    if (!code)
        code = choose_subjects(request, error);
    if (!code)
        code = collection_measure(&request->ours, error);
    if (!code && !request->ours.covered.edges.count)
        code = error_set(error, -ENODATA, "no input of %s takes any edge in the traced modules",
                         request->ours.path);
    return code || !request->other.path ? code : measure_other(request, error);
}

/* Takes over `object`. */
static void write_json(FILE *out, const struct request *request, json_t *object)
{
    const struct subject *subject = first_subject(&request->ours);
    AUTO_FREE char *command = subject ? text_shell_command(subject->options.target.argv) : NULL;
    json_auto_t *whole = json_pack("{so?soso*sO}", "target", place_text_json(command), "directory",
                                   place_text_json(request->ours.path), "against",
                                   place_text_json(request->other.path), "notes", request->notes);
    json_object_update_new(whole, object);
    json_dumpf(whole, out, JSON_ENSURE_ASCII);
    fputc('\n', out);
}

static int write_coverage(FILE *out, struct request *request, struct error *error)
{
    struct coverage coverage = coverage_compute(&request->ours.covered, &request->other.covered);
    int code = 0;
    if (request->format == FORMAT_LCOV) {
        code = lcov_write(out, &coverage, &request->ours.notes, error);
    } else if (request->format == FORMAT_DRCOV) {
        drcov_write(out, &coverage);
    } else if (request->format == FORMAT_JSON) {
        json_t *object = json_object();
        as_json_add(object, &coverage, request->other.path);
        write_json(out, request, object);
    } else if (request->other.path) {
        as_text_print_difference(out, &coverage, request->ours.path, request->other.path);
    } else {
        as_text_print(out, &coverage, request->all);
    }
    coverage_free(&coverage);
    return code;
}

/* The printable path of an input, starting as the user spelled its collection. */
static char *shown_path(const char *collection, const char *path)
{
    AUTO_FREE char *root = realpath(collection, NULL);
    size_t length = root ? strlen(root) : 0;
    if (!length || strncmp(path, root, length) != 0 || (path[length] && path[length] != '/'))
        return text_printable(path);
    bool has_slash = collection[strlen(collection) - 1] == '/';
    AUTO_FREE char *shown = alloc_format("%s%s", collection, path + length + has_slash);
    return text_printable(shown);
}

static int write_reaching(FILE *out, struct request *request, struct error *error)
{
    name_list paths = {0};
    size_t tried;
    int code = reaching_find(&paths, &tried, &request->ours, request->reaching, error);
    json_auto_t *list = json_array();
    array_each (path, &paths) {
        AUTO_FREE char *shown = shown_path(request->ours.path, *path);
        json_array_append_new(list, json_string(shown));
        if (request->format == FORMAT_TABLE)
            fprintf(out, "%s\n", shown);
    }
    if (request->format == FORMAT_JSON)
        write_json(
            out, request,
            json_pack("{sosO}", "reaching", place_text_json(request->reaching), "inputs", list));
    if (!code)
        say_note("%s is reached by %s of %s", request->reaching, format_count(paths.count).text,
                 format_plural(tried, "input").text);
    listing_free_names(&paths);
    return code;
}

/* Nothing is written unless all of it can be. */
static int answer(struct request *request, struct error *error)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    int code = request->reaching ? write_reaching(out, request, error)
                                 : write_coverage(out, request, error);
    fclose(out);
    if (code)
        return code;
    if (request->output)
        return file_write(request->output, (struct bytes){(uint8_t *)text, size}, error);
    fwrite(text, 1, size, stdout);
    return 0;
}

static void check_options(const struct usage *usage, struct request *request)
{
    if (request->json)
        request->format = FORMAT_JSON;
    if (request->output && strcmp(request->output, "-") == 0)
        request->output = NULL;
    if (request->reaching && request->other.path)
        options_fail(usage, "--reaching lists the inputs of one directory, so leave out --against");
    if (request->reaching && request->format != FORMAT_TABLE && request->format != FORMAT_JSON)
        options_fail(usage, "--reaching lists inputs, as lines or with --format json");
    if (request->format == FORMAT_DRCOV && !request->output && isatty(STDOUT_FILENO))
        options_fail(usage, "drcov is binary: name a file with -o");
}

static bool has_target(char **argv)
{
    while (*argv && strcmp(*argv, "--") != 0)
        argv++;
    return *argv;
}

static void prepare(struct collection *collection, struct request *request, char **argv)
{
    collection->overrides = (const char *const *)argv;
    collection->notes = (struct notes){keep_note, request->notes};
    collection->covered.reach = &request->reach;
}

int cmd_coverage(int argc, char **argv)
{
    struct request request = {0};
    const struct flag flags[] = {
        {0, "format", "table|lcov|drcov|json", "for people, genhtml, disassemblers or scripts",
         flag_choice, &request.format},
        {0, "json", NULL, "the same as --format json", flag_switch, &request.json},
        {'o', "output", "FILE", "write there; default: standard output", flag_text,
         &request.output},
        {0, "all", NULL, "list all unreached functions and idle libraries", flag_switch,
         &request.all},
        {0, "against", "DIR", "only what this campaign or corpus does not reach", flag_text,
         &request.other.path},
        {0, "reaching", "NAME", "list the inputs that reach a function or FILE:LINE", flag_text,
         &request.reaching},
        {0},
    };
    const struct usage usage = {
        .command = "coverage",
        .synopsis = "[options] [DIR] [-- TARGET [ARGUMENT...]]",
        .about = "Shows what a campaign or a corpus covers, by module and function, and the\n"
                 "largest functions that it never reached. DIR is " DEFAULT_OUTPUT " by default.\n"
                 "A corpus needs a target; a campaign's queue can be measured with another.",
        .groups = {{"Options", flags}, target_options_group(&request.given.options)},
        .optional_operands = 1,
        .takes_target = has_target(argv),
    };
    struct operands operands = options_parse(&usage, argc, argv);
    check_options(&usage, &request);
    request.ours.path = operands.words[0] ?: DEFAULT_OUTPUT;
    request.given.options.entry.inputs = (const char *[]){request.ours.path, NULL};
    request.reach.program = program_create(NULL);
    request.notes = json_array();
    prepare(&request.ours, &request, argv);
    prepare(&request.other, &request, argv);

    struct error error;
    bool failed = (operands.target &&
                   target_options_finish(&request.given.options, operands.target, &error)) ||
                  measure(&request, &error) || answer(&request, &error);
    collection_free(&request.ours);
    collection_free(&request.other);
    reach_free(&request.reach);
    program_destroy(request.reach.program);
    json_decref(request.notes);
    target_options_free(&request.given.options);
    return failed ? say_error(&error) : 0;
}
