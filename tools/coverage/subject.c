#include "tools/coverage/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/sandbox/sandbox.h"
#include "fuzz/crash/relocation.h"
#include "fuzz/crash/shell_words.h"
#include "util/alloc.h"
#include "util/file.h"

/* The flag that `word` names, as -x, -xVALUE, --name, --name=VALUE or a shortened name. */
static const struct flag *find_flag(const struct flag *flags, const char *word, const char **value)
{
    if (word[0] != '-' || !word[1])
        return NULL;
    bool is_long = word[1] == '-';
    const char *name = word + 2, *end = is_long ? strchrnul(name, '=') : name;
    *value = *end ? end + is_long : NULL;
    const struct flag *found = NULL;
    for (const struct flag *flag = flags; flag->parse; flag++) {
        if (!flag->name)
            continue;
        if (is_long ? strncmp(flag->name, name, (size_t)(end - name)) != 0
                    : flag->letter != word[1])
            continue;
        if (!found || strlen(flag->name) < strlen(found->name))
            found = flag;
    }
    return found;
}

/* Take the target options from the words of a command line that was valid, and pass over the
 * rest. */
static void apply_flags(const struct flag *flags, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
        const char *value;
        const struct flag *flag = find_flag(flags, words[i], &value);
        if (flag && flag->argument && !value && i + 1 < count)
            value = words[++i];
        if (flag && (value || !flag->argument))
            flag->parse(flag, value, &(struct error){0});
    }
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

/* The file has a line for each variable, a comment, and then the fuzzer's command. */
static void read_setup(struct subject *subject, const char *instance_directory)
{
    AUTO_FREE char *path = alloc_format("%s/fuzzer_setup", instance_directory);
    AUTO_FREE char *text = NULL;
    if (file_read(path, 16 * MIB, &text, NULL, &(struct error){0}))
        return;
    string_list *list = &subject->variables;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (strcmp(line, "# command line:") == 0)
            list = &subject->words;
        else if (*line != '#')
            shell_words_split(list, line);
    }
}

/* The options are to see the campaign's AFL_* variables in place of ours. */
static int finish_options(struct subject *subject, struct error *error)
{
    word_list seen = {0};
    array_each (variable, &subject->variables) {
        if (strncmp(*variable, "LD_", 3) == 0 && strchr(*variable, '='))
            word_list_add(&subject->options.environment, alloc_format("%s", *variable));
        if (strncmp(*variable, "AFL_DEBUG", 9) != 0)
            word_list_add(&seen, *variable);
    }
    char **ours = environ;
    for (char **entry = ours; *entry; entry++)
        if (strncmp(*entry, "AFL_", 4) != 0)
            word_list_add(&seen, *entry);
    environ = (char **)seen.items;
    int code = target_options_finish(&subject->options, subject->options.target.argv, error);
    environ = ours;
    array_free(&seen);
    return code;
}

static bool has_namespaces(void)
{
    enum confinement kind;
    sandbox_probe(&kind, &(struct error){0});
    return kind == CONFINEMENT_NAMESPACES;
}

/* Unless the sandbox gives each a view of its own, two targets would write one file. */
static bool would_share_input(const struct subject *subject)
{
    const struct target *target = &subject->options.target;
    if (!subject->is_running || !subject->input_file ||
        strcmp(target->input_file, subject->input_file) != 0)
        return false;
    return target->unconfined || (target->input_file[0] == '/' && !has_namespaces());
}

/* This may start the target, as for --entry. */
static int prepare(struct subject *subject, struct error *error)
{
    if (would_share_input(subject))
        return error_set(error, -EBUSY,
                         "the running campaign keeps its input at %s, which a second run would "
                         "overwrite; stop it first",
                         subject->input_file);
    return finish_options(subject, error);
}

static int work_here(struct subject *subject, subject_work *work, void *context,
                     struct error *error)
{
    if (subject->stored && !subject->is_prepared)
        subject->failure = prepare(subject, &subject->cause);
    subject->is_prepared = true;
    if (subject->failure)
        return error_set(error, subject->failure, "%s", subject->cause.message);
    return work(context, error);
}

int subject_visit(struct subject *subject, subject_work *work, void *context, struct error *error)
{
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    if (here < 0 || (subject->directory && chdir(subject->directory)))
        return error_system(error, "cannot run the target in %s", subject->directory ?: ".");
    int code = work_here(subject, work, context, error);
    return fchdir(here) ? error_system(error, "cannot return to the working directory") : code;
}

char *subject_program(const struct subject *subject)
{
    const char *name = subject->options.target.argv[0];
    AUTO_FREE char *path = NULL;
    if (!strchr(name, '/'))
        path = command_search_path(name);
    else if (*name != '/' && subject->directory)
        path = alloc_format("%s/%s", subject->directory, name);
    return realpath(path ?: name, NULL);
}

/* For --entry: the input with which the campaign's program came to the function, if it needed
 * one. */
static void find_first_input(struct subject *subject, const char *instance_directory)
{
    AUTO_FREE char *kept = alloc_format("%s/../reach_with", instance_directory);
    char *path = realpath(kept, NULL);
    if (path)
        array_push(&subject->first_inputs, path);
    subject->options.entry.inputs = shell_words_terminated(&subject->first_inputs);
}

static void move_words(string_list *words, const char *old, const char *new)
{
    array_each (word, words) {
        AUTO_FREE char *before = *word;
        *word = relocation_apply(before, old, new);
    }
}

/* The directory in which the campaign ran may have moved, with its target and its output. */
static void follow_move(struct subject *subject, const char *instance_directory)
{
    const struct instance_target *stored = subject->stored;
    const char *old = stored->working_directory;
    subject->directory = relocation_find_above(old, stored->argv[0], instance_directory);
    shell_words_add_all(&subject->arguments, stored->argv);
    move_words(&subject->arguments, old, subject->directory);
    move_words(&subject->words, old, subject->directory);
    move_words(&subject->variables, old, subject->directory);
}

struct subject *subject_load(const struct instance *instance, const char *const *overrides)
{
    struct instance_target *stored = instance_read_target(instance->directory);
    if (!stored)
        return NULL;
    struct subject *subject = alloc_zeroed(1, sizeof *subject);
    subject->stored = stored;
    subject->is_running = instance->stats.running;
    read_setup(subject, instance->directory);
    follow_move(subject, instance->directory);

    struct target_options *options = &subject->options;
    const struct flag *flags = target_options_group(options).flags;
    options->target.argv = shell_words_terminated(&subject->arguments);
    size_t total = subject->words.count, target_words = count_words(stored->argv);
    apply_flags(flags, shell_words_terminated(&subject->words), total - MIN(total, target_words));
    /* These suited the campaign's machine, or its first run. */
    options->timeout_ns = MAX(options->timeout_ns, DEFAULT_TIMEOUT_NS);
    options->tracer = TRACER_AUTO;
    options->chance = CHANCE_REAL;
    subject->was_unconfined = options->target.unconfined;
    subject->input_file = options->target.input_file;
    options->target.unconfined = false;
    apply_flags(flags, overrides, count_words(overrides));

    find_first_input(subject, instance->directory);
    return subject;
}

void subject_free(struct subject *subject)
{
    if (!subject)
        return;
    target_options_free(&subject->options);
    string_list_free(&subject->words);
    string_list_free(&subject->variables);
    string_list_free(&subject->first_inputs);
    string_list_free(&subject->arguments);
    free(subject->directory);
    free(subject->stored);
    free(subject);
}
