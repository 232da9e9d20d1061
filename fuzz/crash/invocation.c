#include "fuzz/crash/invocation.h"

#include <string.h>
#include <unistd.h>

#include "forkserver/sanitizer_options.h"
#include "fuzz/crash/check_names.h"
#include "fuzz/crash/relocation.h"
#include "fuzz/crash/shell_words.h"
#include "fuzz/store/stored_chance.h"
#include "fuzz/store/variables.h"
#include "util/alloc.h"
#include "util/clock.h"

#define EXIT_CODE_VARIABLE "AFL_CRASH_EXITCODE="
#define TARGET_VARIABLES   "AFL_TARGET_ENV="

/* The options of a target whose values are text. */
static const struct text_option {
    const char *flag;
    size_t offset;
    bool chooses_route;
} text_options[] = {
    {"-f", offsetof(struct target, input_file)},
    {"-e", offsetof(struct target, extension)},
    {"--entry", offsetof(struct target, entry), true},
    {"--reach-with", offsetof(struct target, reach_with), true},
    {"--port", offsetof(struct target, port), true},
};

#define each_text_option(option)                                                                   \
    for (const struct text_option *option = text_options;                                          \
         option < text_options + COUNT_OF(text_options); option++)

static const char *get_text(const struct target *target, const struct text_option *option)
{
    return *(const char *const *)((const char *)target + option->offset);
}

static const char **text_field(struct target *target, const struct text_option *option)
{
    return (const char **)((char *)target + option->offset);
}

static void set_text(struct invocation *invocation, const struct text_option *option,
                     const char *text)
{
    shell_words_add(&invocation->texts, text);
    *text_field(&invocation->target, option) = invocation->texts.items[invocation->texts.count - 1];
}

static void point_to_lists(struct invocation *invocation)
{
    invocation->target.argv = shell_words_terminated(&invocation->arguments);
    invocation->target.environment = shell_words_terminated(&invocation->variables);
}

static void replace(char **text, char *better)
{
    free(*text);
    *text = better;
}

static void set_variable(struct invocation *invocation, const char *entry)
{
    const char *old = variables_find(shell_words_terminated(&invocation->variables), entry);
    array_each (known, &invocation->variables)
        if (*known == old)
            replace(known, alloc_format("%s", entry));
    if (!old)
        shell_words_add(&invocation->variables, entry);
}

static bool is_for_sanitizer(const char *entry)
{
    for (size_t i = 0; i < SANITIZER_VARIABLES; i++) {
        AUTO_FREE char *name = alloc_format("%s=", sanitizer_variables[i]);
        if (variables_find((const char *[]){name, NULL}, entry))
            return true;
    }
    return false;
}

/* Take from `present` whatever a command does not hold. */
static void take_surroundings(struct invocation *invocation, const struct target *present)
{
    struct target own = invocation->target, *target = &invocation->target;
    *target = *present;
    each_text_option(option) * text_field(target, option) = get_text(&own, option);
    target->address_limit = own.address_limit;
    target->has_crash_exit_code = own.has_crash_exit_code;
    target->crash_exit_code = own.crash_exit_code;
    target->unconfined = own.unconfined;
    point_to_lists(invocation);
    replace(&invocation->directory, getcwd(NULL, 0) ?: alloc_format("."));
}

void invocation_take_command(struct invocation *invocation, const struct target *given)
{
    struct target *target = &invocation->target;
    string_list_free(&invocation->arguments);
    shell_words_add_all(&invocation->arguments, given->argv);
    for (char **entry = environ; *entry; entry++)
        if (variables_is_for_loader(*entry) || is_for_sanitizer(*entry))
            set_variable(invocation, *entry);
    for (const char *const *entry = given->environment; entry && *entry; entry++)
        set_variable(invocation, *entry);
    each_text_option(option) if (get_text(given, option))
        set_text(invocation, option, get_text(given, option));
    target->address_limit = given->address_limit ?: target->address_limit;
    target->unconfined = given->unconfined;
    if (given->has_crash_exit_code) {
        target->has_crash_exit_code = true;
        target->crash_exit_code = given->crash_exit_code;
    }
    take_surroundings(invocation, given);
}

void invocation_make(struct invocation *invocation, const struct target *target, const char *input)
{
    *invocation = (struct invocation){.input = alloc_format("%s", input)};
    invocation_take_command(invocation, target);
}

void invocation_take_program(struct invocation *invocation, const struct target *present)
{
    replace(invocation->arguments.items, alloc_format("%s", present->argv[0]));
    /* The new build's libraries may lie elsewhere. */
    AUTO_INVOCATION struct invocation now;
    invocation_make(&now, present, "");
    const char *path = variables_find(now.target.environment, "LD_LIBRARY_PATH=");
    if (path)
        set_variable(invocation, path);
    take_surroundings(invocation, present);
}

void invocation_free(struct invocation *invocation)
{
    free(invocation->directory);
    free(invocation->input);
    string_list_free(&invocation->arguments);
    string_list_free(&invocation->variables);
    string_list_free(&invocation->texts);
    *invocation = (struct invocation){0};
}

/* Takes over `value`. */
static void add_option(string_list *words, const char *flag, char *value)
{
    shell_words_add(words, flag);
    array_push(words, value);
}

static void add_variables(string_list *words, const struct target *target)
{
    if (target->has_crash_exit_code)
        array_push(words, alloc_format(EXIT_CODE_VARIABLE "%d", target->crash_exit_code));
    AUTO_FREE char *variables = variables_format(target->environment);
    if (*variables)
        array_push(words, alloc_format(TARGET_VARIABLES "%s", variables));
}

static void add_target_options(string_list *words, const struct target *target)
{
    each_text_option(option) if (get_text(target, option))
        add_option(words, option->flag, alloc_format("%s", get_text(target, option)));
    if (target->address_limit)
        add_option(words, "-m", alloc_format("%" PRIu64 "k", target->address_limit / KIB));
    if (target->unconfined)
        shell_words_add(words, "--no-sandbox");
}

static void add_check_options(string_list *words, check_set checks, bool unconfined)
{
    if ((checks != 0) == unconfined)
        shell_words_add(words, checks ? "--heap-check" : "--no-heap-check");
    if (checks && CHECKS_USUAL & ~checks)
        add_option(words, "--no-check", check_names_format(CHECKS_USUAL & ~checks));
    if (checks & CHECK_LEAK)
        shell_words_add(words, "--leaks");
}

char *invocation_format(const struct invocation *invocation)
{
    const struct target *target = &invocation->target;
    string_list words = {0};
    shell_words_add_all(&words, (const char *[]){"env", "-C", invocation->directory, NULL});
    add_variables(&words, target);
    array_push(&words, realpath("/proc/self/exe", NULL) ?: alloc_format("slime-pt"));
    shell_words_add(&words, "run");
    add_target_options(&words, target);
    if (invocation->timeout_ns)
        add_option(&words, "-t", alloc_format("%" PRIu64, invocation->timeout_ns / NS_PER_MS));
    if (invocation->chance != CHANCE_REAL)
        add_option(&words, "--chance", alloc_format(CHANCE_FORMAT, invocation->chance));
    add_check_options(&words, invocation->checks, target->unconfined);
    const char *input = invocation->input;
    array_push(&words, alloc_format("%s%s", *input == '-' ? "./" : "", input));
    shell_words_add(&words, "--");
    shell_words_add_all(&words, target->argv);
    return shell_words_join(&words);
}

/* What two invocations of one kind have in common. */
static char *describe(const struct target *target)
{
    string_list words = {0};
    add_variables(&words, target);
    add_target_options(&words, target);
    shell_words_add(&words, basename(target->argv[0]));
    shell_words_add_all(&words, target->argv + 1);
    return shell_words_join(&words);
}

bool invocation_matches(const struct invocation *invocation, const struct target *target)
{
    AUTO_INVOCATION struct invocation other;
    invocation_make(&other, target, "");
    AUTO_FREE char *ours = describe(&invocation->target);
    AUTO_FREE char *theirs = describe(&other.target);
    return strcmp(ours, theirs) == 0;
}

bool invocation_has_route_of(const struct invocation *invocation, const struct target *target)
{
    each_text_option(option) if (option->chooses_route &&
                                 strcmp(get_text(&invocation->target, option) ?: "",
                                        get_text(target, option) ?: "") != 0) return false;
    return true;
}

/* The rest of `word` after `start`, or NULL. */
static const char *after(const char *word, const char *start)
{
    return strncmp(word, start, strlen(start)) == 0 ? word + strlen(start) : NULL;
}

static bool parse_variable(struct invocation *invocation, const char *word)
{
    const char *code = after(word, EXIT_CODE_VARIABLE), *entries = after(word, TARGET_VARIABLES);
    if (code) {
        invocation->target.has_crash_exit_code = true;
        invocation->target.crash_exit_code = (int)strtol(code, NULL, 10);
    }
    return code ||
           (entries && !variables_parse(&invocation->variables, entries, &(struct error){0}));
}

static bool parse_valued_option(struct invocation *invocation, const char *flag, const char *value)
{
    each_text_option(option) if (strcmp(flag, option->flag) == 0)
    {
        set_text(invocation, option, value);
        return true;
    }
    if (strcmp(flag, "-m") == 0)
        invocation->target.address_limit = strtoull(value, NULL, 10) * KIB;
    else if (strcmp(flag, "-t") == 0)
        invocation->timeout_ns = strtoull(value, NULL, 10) * NS_PER_MS;
    else if (strcmp(flag, "--chance") == 0)
        invocation->chance = stored_chance_parse(value);
    else if (strcmp(flag, "--no-check") == 0)
        invocation->checks &= ~check_names_parse(value);
    else
        return false;
    return true;
}

/* Returns the first word that is no option, or NULL at an unknown one. */
static const char *const *parse_options(struct invocation *invocation, const char *const *word)
{
    bool unusual_heap_check = false;
    invocation->checks = CHECKS_USUAL;
    for (; *word && **word == '-'; word++) {
        if (strcmp(*word, "--no-sandbox") == 0)
            invocation->target.unconfined = true;
        else if (strcmp(*word, "--heap-check") == 0 || strcmp(*word, "--no-heap-check") == 0)
            unusual_heap_check = true;
        else if (strcmp(*word, "--leaks") == 0)
            invocation->checks |= CHECK_LEAK;
        else if (word[1] && parse_valued_option(invocation, word[0], word[1]))
            word++;
        else
            return NULL;
    }
    if (invocation->target.unconfined != unusual_heap_check)
        invocation->checks = 0;
    return word;
}

static bool is_word(const char *word, const char *expected)
{
    return word && strcmp(word, expected) == 0;
}

static bool parse_words(struct invocation *invocation, const char *const *word)
{
    if (!is_word(word[0], "env") || !is_word(word[1], "-C") || !word[2])
        return false;
    invocation->directory = alloc_format("%s", word[2]);
    for (word += 3; *word && parse_variable(invocation, *word);)
        word++;
    if (!*word || !is_word(word[1], "run"))
        return false;
    word = parse_options(invocation, word + 2);
    if (!word || !*word || !is_word(word[1], "--") || !word[2])
        return false;
    invocation->input = alloc_format("%s", *word);
    shell_words_add_all(&invocation->arguments, word + 2);
    point_to_lists(invocation);
    return true;
}

bool invocation_parse(struct invocation *invocation, const char *command)
{
    *invocation = (struct invocation){0};
    string_list words = {0};
    bool parsed = shell_words_split(&words, command) &&
                  parse_words(invocation, shell_words_terminated(&words));
    string_list_free(&words);
    return parsed;
}

void invocation_relocate(struct invocation *invocation, const char *new)
{
    AUTO_FREE char *old = invocation->directory;
    invocation->directory = alloc_format("%s", new);
    array_each (word, &invocation->arguments)
        replace(word, relocation_apply(*word, old, new));
    array_each (entry, &invocation->variables)
        replace(entry, relocation_apply(*entry, old, new));
    each_text_option(option)
    {
        const char *text = get_text(&invocation->target, option);
        AUTO_FREE char *moved = text ? relocation_apply(text, old, new) : NULL;
        if (moved)
            set_text(invocation, option, moved);
    }
}

void invocation_move(struct invocation *invocation, const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    if (!real)
        return;
    AUTO_FREE char *input = alloc_format("%s/%s", real, basename(invocation->input));
    AUTO_FREE char *new = relocation_find(invocation->directory, invocation->arguments.items[0],
                                          invocation->input, input);
    replace(&invocation->input, alloc_format("%s", relocation_shorten(input, new)));
    invocation_relocate(invocation, new);
}
