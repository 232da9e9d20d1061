#include "fuzz/crash/standalone.h"

#include <inttypes.h>
#include <string.h>

#include "forkserver/function_route.h"
#include "fuzz/crash/dialogue.h"
#include "fuzz/crash/driver.h"
#include "fuzz/crash/report_fields.h"
#include "fuzz/crash/shell_words.h"
#include "fuzz/store/variables.h"
#include "util/alloc.h"
#include "util/text.h"

#define VALGRIND_REDZONE 16 /* by default */

/* By itself, UBSan reports and goes on. */
static void add_variables(string_list *words, const struct target *target, const json_t *report)
{
    static const char name[] = "UBSAN_OPTIONS=";
    const char *sanitizer = report_sanitizer(report);
    bool must_halt = sanitizer && strcmp(sanitizer, "UndefinedBehaviorSanitizer") == 0;
    const json_t *pools = json_object_get(report, "pools");
    if (must_halt || *target->environment || pools)
        shell_words_add(words, "env");
    shell_words_add_all(words, target->environment);
    for (size_t i = 0; i < json_array_size(pools); i++)
        shell_words_add(words, json_string_value(json_array_get(pools, i)) ?: "");
    const char *own = variables_find(target->environment, name);
    if (must_halt)
        array_push(words, alloc_format("%s%shalt_on_error=1:print_stacktrace=1", own ?: name,
                                       own ? ":" : ""));
}

/* The programs that go before the target's. */
static void add_helpers(string_list *words, const struct target *target, const json_t *report)
{
    if (report_is_silent(report) && !report_sanitizer(report)) {
        shell_words_add_all(words, (const char *[]){"valgrind", "-q", "--error-exitcode=99",
                                                    "--trace-children=yes", NULL});
        if (report_check(report) == CHECK_LEAK)
            shell_words_add(words, "--leak-check=full");
        if (report_check(report) == CHECK_UNINITIALIZED)
            shell_words_add(words, "--track-origins=yes");
        if (json_object_get(report, "conversation")) /* a server does not exit by itself */
            shell_words_add(words, "--exit-on-first-error=yes");
        const json_t *block = json_object_get(report, "block");
        json_int_t offset = crash_report_number(block, "offset");
        /* Otherwise the access could land in the next block. */
        if (offset < -VALGRIND_REDZONE ||
            offset >= crash_report_number(block, "size") + VALGRIND_REDZONE)
            shell_words_add(words, "--redzone-size=4096");
    } else if (target->address_limit) {
        shell_words_add(words, "prlimit");
        array_push(words, alloc_format("--as=%" PRIu64, target->address_limit));
    }
}

/* `word` for the shell, with `file`, which is already so, for each @@. */
static char *substitute(const char *word, const char *file)
{
    const char *mark = strstr(word, "@@");
    if (!mark)
        return text_shell_word(word);
    AUTO_FREE char *start = alloc_copy(word, (size_t)(mark - word));
    AUTO_FREE char *quoted = text_shell_word(start);
    AUTO_FREE char *rest = substitute(mark + 2, file);
    return alloc_format("%s%s%s", *start ? quoted : "", file, mark[2] ? rest : "");
}

/* `start` is NULL, or more of the line that goes just before the target's words. */
static char *target_line(const struct target *target, const json_t *report, const char *start,
                         const char *file)
{
    string_list words = {0};
    add_variables(&words, target, report);
    add_helpers(&words, target, report);
    AUTO_FREE char *helpers = shell_words_join(&words);
    AUTO_FREE char *program = text_shell_word(target->argv[0]);
    char *line = alloc_format("%s%s%s%s%s", helpers, *helpers ? " " : "", start ?: "",
                              start ? " " : "", program);
    for (const char *const *word = target->argv + 1; *word; word++) {
        AUTO_FREE char *before = line;
        AUTO_FREE char *argument = substitute(*word, file);
        line = alloc_format("%s %s", before, argument);
    }
    return line;
}

static bool names_input(const struct target *target)
{
    for (const char *const *word = target->argv + 1; *word; word++)
        if (strstr(*word, "@@"))
            return true;
    return false;
}

/* `input` is a word of the shell, here and below. */
static char *file_steps(const struct target *target, const json_t *report, const char *start,
                        const char *input)
{
    if (target->input_file) {
        AUTO_FREE char *file = text_shell_word(target->input_file);
        AUTO_FREE char *line = target_line(target, report, start, file);
        return alloc_format("cp -- %s %s && %s", input, file, line);
    }
    AUTO_FREE char *line = target_line(target, report, start, "\"$f\"");
    bool named = names_input(target);
    if (!named && !crash_report_flag(report, "needs_file"))
        return alloc_format("%s < %s", line, input);
    AUTO_FREE char *option = alloc_format("--suffix=.%s", target->extension ?: "");
    AUTO_FREE char *suffix = text_shell_word(option);
    return alloc_format("f=$(mktemp%s%s) && cp -- %s \"$f\" && %s%s", target->extension ? " " : "",
                        target->extension ? suffix : "", input, line, named ? "" : " \"$f\"");
}

/* A program reads another file on its way to the function. */
static char *driver_steps(const struct target *target, const json_t *report, const char *input)
{
    const json_t *driver = json_object_get(report, "driver");
    AUTO_FREE char *build = driver_build(driver);
    AUTO_FREE char *start = driver_start(driver, target, input);
    if (crash_report_flag(driver, "is_library")) {
        AUTO_FREE char *line = target_line(target, report, start, input);
        return alloc_format("%s && %s", build, line);
    }
    if (target->reach_with && strcmp(target->reach_with, REACH_NOTHING) != 0) {
        AUTO_FREE char *first = text_shell_word(target->reach_with);
        AUTO_FREE char *rest = file_steps(target, report, start, first);
        return alloc_format("%s && %s", build, rest);
    }
    struct bytes sample = snapshot_sample((struct bytes){0});
    AUTO_FREE char *text = alloc_copy(sample.data, sample.size);
    text[strcspn(text, "\n")] = '\0';
    AUTO_FREE char *word = text_shell_word(text);
    AUTO_FREE char *rest = file_steps(target, report, start, "\"$s\"");
    return alloc_format("%s && s=$(mktemp) && echo %s > \"$s\" && %s", build, word, rest);
}

/* What to do in the working directory. */
static char *steps(const struct target *target, const json_t *report, const char *input)
{
    const json_t *dialogue = json_object_get(report, "conversation");
    if (dialogue) {
        AUTO_FREE char *line = target_line(target, report, NULL, "");
        return dialogue_replay(dialogue, line, input);
    }
    return json_object_get(report, "driver") ? driver_steps(target, report, input)
                                             : file_steps(target, report, NULL, input);
}

bool standalone_exists(const json_t *report)
{
    /* Valgrind does not see these. */
    bool is_unseen =
        report_check(report) & (CHECK_STACK | CHECK_GLOBAL) && !report_is_fatal(report);
    return !is_unseen &&
           (!crash_report_flag(report, "needs_caller") || json_object_get(report, "driver"));
}

char *standalone_command(const struct invocation *invocation, const json_t *report)
{
    AUTO_FREE char *directory = text_shell_word(invocation->directory);
    AUTO_FREE char *input = text_shell_word(invocation->input);
    AUTO_FREE char *rest = steps(&invocation->target, report, input);
    return alloc_format("(cd %s && %s)", directory, rest);
}

/* A word for the working directory as seen from "$here", or "." if the input lies outside it. */
static char *way_up(const char *input)
{
    if (*input == '/')
        return alloc_format(".");
    char *way = alloc_format("\"$here\"");
    for (; (input = strchr(input, '/')); input++) {
        AUTO_FREE char *before = way;
        way = alloc_format("%s/..", before);
    }
    return way;
}

char *standalone_script(const struct invocation *invocation, const json_t *report)
{
    AUTO_FREE char *directory = text_shell_word(invocation->directory);
    AUTO_FREE char *other = way_up(invocation->input);
    AUTO_FREE char *name = text_shell_word(basename(invocation->input));
    AUTO_FREE char *input = alloc_format("\"$here\"/%s", name);
    AUTO_FREE char *rest = steps(&invocation->target, report, input);
    AUTO_INVOCATION struct invocation moved;
    AUTO_FREE char *command = invocation_format(invocation);
    AUTO_FREE char *moved_rest = NULL;
    if (invocation_parse(&moved, command)) {
        invocation_relocate(&moved, ".");
        moved_rest = steps(&moved.target, report, input);
    }
    AUTO_FREE char *body =
        moved_rest && strcmp(moved_rest, rest) != 0
            ? alloc_format("if cd %s 2> /dev/null; then\n    %s\nelse\n    cd %s && %s\nfi",
                           directory, rest, other, moved_rest)
            : alloc_format("cd %s 2> /dev/null || cd %s\n%s", directory, other, rest);
    return alloc_format("#!/usr/bin/env bash\n"
                        "# Shows what report.txt describes. The target is not confined.\n"
                        "here=$(cd \"$(dirname \"$0\")\" && pwd)\n"
                        "%s\n",
                        body);
}
