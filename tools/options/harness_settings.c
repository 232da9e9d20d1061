#include "tools/options/harness_settings.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/command.h"
#include "forkserver/harness.h"
#include "fuzz/store/variables.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"

#define TIMEOUT_LIMIT_SECONDS ((uint64_t)24 * 60 * 60)

char *harness_settings_beside(const struct harness_settings *settings, const char *suffix)
{
    const char *program = settings->program;
    const char *ends[] = {strchr(program, '\0'), strstr(basename(program), ".so")};
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        char *path = alloc_format("%.*s%s", (int)(ends[i] - program), program, suffix);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static bool read_number(const char *text, uint64_t limit, uint64_t *value)
{
    uint64_t number;
    const char *rest = options_read_number(text, &number);
    if (!rest || *rest)
        return false;
    *value = MIN(number, limit);
    return true;
}

/* A relative path is taken from `directory`, which is "" or ends in a slash. Returns false for a
 * bad value. The other flags concern only libFuzzer's own search. */
static bool take_flag(struct harness_settings *settings, const char *name, const char *value,
                      const char *directory)
{
    if (strcmp(name, "max_len") == 0)
        return read_number(value, INPUT_LIMIT, &settings->max_size);
    if (strcmp(name, "timeout") == 0)
        return read_number(value, TIMEOUT_LIMIT_SECONDS, &settings->timeout_seconds);
    if (strcmp(name, "only_ascii") == 0)
        settings->only_ascii = strcmp(value, "0") != 0;
    if (strcmp(name, "detect_leaks") == 0 && strcmp(value, "0") == 0)
        word_list_add(&settings->environment, alloc_format("LSAN_OPTIONS=detect_leaks=0"));
    if (strcmp(name, "dict") == 0) {
        free(settings->dictionary);
        settings->dictionary = alloc_format("%s%s", *value == '/' ? "" : directory, value);
    }
    return true;
}

static bool take_setting(struct harness_settings *settings, const char *section, const char *name,
                         const char *value)
{
    static const char *const sanitizers[][2] = {
        {"asan", "ASAN"}, {"msan", "MSAN"}, {"tsan", "TSAN"}, {"ubsan", "UBSAN"}};
    for (size_t i = 0; i < COUNT_OF(sanitizers); i++)
        if (strcmp(section, sanitizers[i][0]) == 0)
            word_list_add(&settings->environment,
                          alloc_format("%s_OPTIONS=%s=%s", sanitizers[i][1], name, value));
    if (strcmp(section, "env") == 0)
        word_list_add(&settings->environment, alloc_format("%s=%s", name, value));
    const char *program = settings->program;
    AUTO_FREE char *directory = alloc_copy(program, (size_t)(basename(program) - program));
    return strcmp(section, "libfuzzer") != 0 || take_flag(settings, name, value, directory);
}

static char *trim(char *text)
{
    while (isspace((uint8_t)*text))
        text++;
    for (char *end = strchr(text, '\0'); end > text && isspace((uint8_t)end[-1]);)
        *--end = '\0';
    return text;
}

static bool take_line(struct harness_settings *settings, char *line, const char **section)
{
    if (!*line || *line == '#' || *line == ';')
        return true;
    char *end = strpbrk(line, *line == '[' ? "]" : "=:");
    if (!end || end == line)
        return false;
    *end = '\0';
    if (*line != '[')
        return take_setting(settings, *section, trim(line), trim(end + 1));
    *section = trim(line + 1);
    return true;
}

static void read_file(struct harness_settings *settings, const char *path)
{
    AUTO_FREE char *text = NULL;
    struct error error;
    if (file_read(path, MIB, &text, NULL, &error)) {
        say_note("%s; going on without it", error.message);
        return;
    }
    const char *section = "";
    size_t number = 1;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")); number++)
        if (!take_line(settings, trim(line), &section))
            say_note("%s:%zu: skipping a line that is no [section] and no valid 'name = value'",
                     path, number);
}

void harness_settings_read(struct harness_settings *settings, const char *program,
                           const char *const *argv)
{
    *settings = (struct harness_settings){alloc_format("%s", program)};
    AUTO_FREE char *path = harness_settings_beside(settings, ".options");
    if (path)
        read_file(settings, path);
    for (const char *const *word = argv + 1; *word; word++) {
        const char *equals = strchr(*word, '=');
        if (**word != '-' || !equals)
            continue;
        AUTO_FREE char *name = alloc_copy(*word + 1, (size_t)(equals - *word - 1));
        if (!take_flag(settings, name, equals + 1, ""))
            say_note("skipping %s: its value is no whole number", *word);
    }
}

/* The last mention of an option wins. */
static bool turns_leaks_off(const struct target *target, const char *variable)
{
    static const char option[] = "detect_leaks=";
    AUTO_FREE char *start = alloc_format("%s=", variable);
    const char *text = variables_find(target->environment, start) ?: getenv(variable) ?: "";
    bool is_off = false;
    while ((text = strstr(text, option))) {
        text += strlen(option);
        is_off = *text && strchr("0fn", *text); /* or "false", or "no" */
    }
    return is_off;
}

bool harness_settings_want_leaks(const struct target *target)
{
    AUTO_FREE char *program = NULL;
    enum program_kind kind;
    if (!target->argv || !*target->argv ||
        command_examine(target, &program, &kind, &(struct error){0}))
        return false;
    bool is_harness =
        target->entry ? strcmp(target->entry, HARNESS_FUNCTION) == 0 : kind != PROGRAM_ORDINARY;
    return is_harness && !turns_leaks_off(target, "ASAN_OPTIONS") &&
           !turns_leaks_off(target, "LSAN_OPTIONS");
}

void harness_settings_free(struct harness_settings *settings)
{
    free(settings->program);
    free(settings->dictionary);
    array_each (entry, &settings->environment)
        free((void *)*entry);
    array_free(&settings->environment);
}
