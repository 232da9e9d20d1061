#include "tools/options/target_options.h"

#include <errno.h>
#include <string.h>

#include "forkserver/command.h"
#include "forkserver/function_route.h"
#include "forkserver/sanitizer_options.h"
#include "forkserver/server/server_route.h"
#include "fuzz/store/stored_chance.h"
#include "fuzz/store/variables.h"
#include "tools/text/say.h"
#include "util/alloc.h"

#define LIBFUZZER_ERROR_EXIT 77
#define LIBFUZZER_ERROR_FLAG "-error_exitcode="

#define TIMEOUT_LIMIT_MS ((uint64_t)24 * 60 * 60 * 1000)

static int parse_timeout(const struct flag *flag, const char *text, struct error *error)
{
    struct target_options *options = flag->value;
    uint64_t ms = TIMEOUT_LIMIT_MS;
    const char *rest = strcmp(text, "none") == 0 ? "" : options_read_number(text, &ms);
    if (!rest || (*rest && strcmp(rest, "+") != 0) || !ms || ms > TIMEOUT_LIMIT_MS)
        return error_set(error, -EINVAL, "expected milliseconds, from 1 to a day, such as 500");
    options->timeout_ns = ms * NS_PER_MS;
    options->timeout_given = true;
    return 0;
}

static int parse_memory(const struct flag *flag, const char *text, struct error *error)
{
    static const char units[] = "kMGT";
    uint64_t amount = 0;
    const char *rest = strcmp(text, "none") == 0 ? "" : options_read_number(text, &amount);
    const char *unit = rest ? strchr(units, *rest ? *rest : 'M') : NULL;
    if (!unit || (*rest && rest[1]) ||
        __builtin_mul_overflow(amount, KIB << 10 * (unit - units), (uint64_t *)flag->value))
        return error_set(error, -EINVAL, "expected MiB, a number with k, M, G or T, or none");
    return 0;
}

static int parse_extension(const struct flag *flag, const char *text, struct error *error)
{
    text += *text == '.';
    if (strchr(text, '/') || strlen(text) > 32)
        return error_set(error, -EINVAL, "expected a file extension, such as jpg");
    return flag_text(flag, text, error);
}

static int parse_chance(const struct flag *flag, const char *text, struct error *error)
{
    uint64_t *chance = flag->value;
    *chance = stored_chance_parse(text);
    if (*chance == CHANCE_REAL || text[CHANCE_DIGITS])
        return error_set(
            error, -EINVAL,
            "expected the 16 hex digits that follow 'chance:' in a saved input's name");
    return 0;
}

struct flag_group target_options_group(struct target_options *options)
{
    struct target *target = &options->target;
    *options = (struct target_options){
        .timeout_ns = DEFAULT_TIMEOUT_NS,
        .flags = {
            {'f', "file", "FILE", "the path at which the target reads its input", flag_text,
             &target->input_file},
            {'e', "extension", "EXT", "end the input's file name in .EXT", parse_extension,
             &target->extension},
            {'t', "timeout", "MS", "time limit for one run", parse_timeout, options},
            {'m', "memory", "MIB", "limit the target's address space", parse_memory,
             &target->address_limit},
            {0, "tracer", "auto|pt|soft|pt-emulated", "how to collect coverage", flag_choice,
             &options->tracer},
            {0, "reset", "auto|fork", "fork gives each input a new process", flag_choice,
             &options->reset},
            {0, "module", "NAME", "trace only this module; may be repeated", flag_list,
             &options->modules},
            {0, "entry", "NAME|0xADDRESS", "call this function with each input and its size",
             flag_text, &target->entry},
            {0, "reach-with", "FILE|none", "the input with which the program comes to --entry",
             flag_text, &target->reach_with},
            {0, "port", "[tcp:|udp:]N|unix:PATH", "where a server takes the input", flag_text,
             &target->port},
            {0, "chance", "HEX", "the value behind the clock and the random bytes", parse_chance,
             &options->chance},
            {0, "no-sandbox", NULL, "let the target change real files", flag_switch,
             &target->unconfined},
            /* AFL++'s ways of running a binary without source. */
            {'Q', .parse = flag_ignored},
            {'O', .parse = flag_ignored},
            {'U', .parse = flag_ignored},
            {'W', .parse = flag_ignored},
        }};
    return (struct flag_group){"Target options", options->flags};
}

static int add_variables(word_list *environment, const char *text, struct error *error)
{
    string_list entries = {0};
    int code = variables_parse(&entries, text, error);
    array_each (entry, &entries)
        word_list_add(environment, *entry);
    array_free(&entries);
    return code;
}

static int read_crash_exit_code(struct target *target, struct error *error)
{
    const char *text = getenv("AFL_CRASH_EXITCODE");
    if (!text || !*text)
        return 0;
    char *end;
    long code = strtol(text, &end, 10);
    if (*end || code < -128 || code > 255)
        return error_set(error, -EINVAL, "AFL_CRASH_EXITCODE is '%s': set it to an exit code",
                         text);
    target->crash_exit_code = (uint8_t)code;
    target->has_crash_exit_code = true;
    return 0;
}

static void note_unused_variables(void)
{
    static const char *const unused[][2] = {
        {"AFL_ENTRYPOINT", "the snapshot is taken where the target first touches its input"},
        {"AFL_QEMU_PERSISTENT_ADDR", "the target is reset in place by default"},
        {"AFL_QEMU_INST_RANGES", "use --module to trace only some modules"},
        {"AFL_KILL_SIGNAL", "a run that times out is always killed"},
        {"AFL_CUSTOM_MUTATOR_LIBRARY", "only a harness's own mutator is used"},
        {"AFL_PYTHON_MODULE", "only a harness's own mutator is used"},
    };
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        if (options_variable_on(unused[i][0]))
            say_note("%s has no effect: %s", unused[i][0], unused[i][1]);
}

static uint8_t libfuzzer_error_exit(const char *const *argv)
{
    long code = LIBFUZZER_ERROR_EXIT;
    for (; *argv; argv++)
        if (strncmp(*argv, LIBFUZZER_ERROR_FLAG, strlen(LIBFUZZER_ERROR_FLAG)) == 0)
            code = strtol(*argv + strlen(LIBFUZZER_ERROR_FLAG), NULL, 10);
    return (uint8_t)code;
}

static void read_harness_settings(struct target_options *options)
{
    AUTO_FREE char *program = NULL;
    enum program_kind kind;
    if (command_examine(&options->target, &program, &kind, &(struct error){0}))
        return;
    if (kind != PROGRAM_ORDINARY || options->target.entry)
        harness_settings_read(&options->harness, program, options->target.argv);
    if (kind == PROGRAM_LIBFUZZER)
        options->target.error_exit = libfuzzer_error_exit(options->target.argv);
}

/* The value that the target would get for the variable `name`, or NULL. */
static const char *value_of(const word_list *environment, const char *name)
{
    const char *value = getenv(name);
    array_each (entry, environment)
        if (strncmp(*entry, name, strlen(name)) == 0 && (*entry)[strlen(name)] == '=')
            value = *entry + strlen(name) + 1;
    return value;
}

/* Add an entry of NAME.options. What the user has set counts for more. */
static void add_harness_variable(word_list *environment, const char *entry)
{
    AUTO_FREE char *name = alloc_copy(entry, strcspn(entry, "="));
    const char *value = value_of(environment, name);
    if (!value)
        word_list_add(environment, alloc_format("%s", entry));
    for (size_t i = 0; value && i < SANITIZER_VARIABLES; i++)
        if (strcmp(name, sanitizer_variables[i]) == 0)
            word_list_add(environment, alloc_format("%s:%s", entry, value));
}

static int choose_route(struct target_options *options, struct error *error)
{
    struct target *target = &options->target;
    int code = entry_state_choose(&options->entry, target, options->timeout_ns, error);
    if (code || function_route_takes(target))
        return code;
    return server_route_choose(target, options->port, options->timeout_ns, NULL, error);
}

int target_options_finish(struct target_options *options, const char *const *argv,
                          struct error *error)
{
    note_unused_variables();
    const char *variables = getenv("AFL_TARGET_ENV");
    int code = add_variables(&options->environment, variables ? variables : "", error);
    if (code)
        return code;
    const char *preload = getenv("AFL_PRELOAD");
    if (preload && *preload)
        word_list_add(&options->environment, alloc_format("LD_PRELOAD=%s", preload));

    options->target.argv = argv;
    read_harness_settings(options);
    array_each (entry, &options->harness.environment)
        add_harness_variable(&options->environment, *entry);
    options->target.notes = say_notes();
    options->target.environment = options->environment.items;
    options->target.show_output = options_variable_on("AFL_DEBUG_CHILD");
    code = read_crash_exit_code(&options->target, error);
    return code ? code : choose_route(options, error);
}

uint64_t target_options_chance(const struct target_options *options, const char *path)
{
    return options->chance ?: stored_chance_of_file(path);
}

void target_options_set_chances(const struct target_options *options, input_list *files)
{
    array_each (file, files)
        file->chance = options->chance ?: file->chance;
}

void target_options_free(struct target_options *options)
{
    array_each (entry, &options->environment)
        free((void *)*entry);
    array_free(&options->environment);
    array_free(&options->modules);
    harness_settings_free(&options->harness);
    free(options->entry.file);
}
