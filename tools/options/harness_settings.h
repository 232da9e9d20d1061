/* harness_settings.h: what is said of a harness NAME in NAME.options, as OSS-Fuzz writes it, and by
 * libFuzzer's flags on its command line. */
#pragma once
#include "forkserver/target.h"
#include "tools/options/options.h"

/* A zeroed struct says nothing. It owns its strings. */
struct harness_settings {
    char *program;    /* the harness's path; NULL for any other target */
    char *dictionary; /* a path, or NULL */
    uint64_t max_size, timeout_seconds;
    bool only_ascii;
    word_list environment; /* NAME=VALUE; for a sanitizer, one entry for each option */
};

/* `argv` is the command of the harness at `program`. A line that cannot be used gets a note. */
void harness_settings_read(struct harness_settings *settings, const char *program,
                           const char *const *argv);

/* The path of the harness with `suffix` added, if there is such a file; else NULL. A library's
 * ".so" may be left out of it. The caller frees it. */
char *harness_settings_beside(const struct harness_settings *settings, const char *suffix);

/* Whether `target` is a harness, and neither libFuzzer's nor a sanitizer's detect_leaks is off. */
bool harness_settings_want_leaks(const struct target *target);

void harness_settings_free(struct harness_settings *settings);
