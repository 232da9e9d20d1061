/* known_bugs.h: an instance's bugs, as they are in memory and on disk. */
#pragma once
#include "fuzz/crash/bug.h"
#include "fuzz/crash/crash_setup.h"
#include "util/table.h"

struct known_bugs {
    struct crash_setup setup;
    bug_list list;
    struct table unsaved; /* by signature: 1 if the count on disk is behind */
};

/* The bug that `crash` shows, or NULL. */
struct bug *known_bugs_find(const struct known_bugs *known, const struct crash *crash);
/* How to run that bug's input. */
struct crash_setup known_bugs_setup(const struct known_bugs *known, const struct bug *bug);
/* The caller frees `*data`, at which `input` points. */
bool known_bugs_read_input(const struct bug *bug, char **data, struct bytes *input);

/* A bug whose ID was given by older rules keeps it. Its input shows what it is called today. */
int known_bugs_learn_signature(struct known_bugs *known, struct bug *bug, struct error *error);

/* Write the bug's input, and the report on its `crash`. */
int known_bugs_save(const struct known_bugs *known, struct bug *bug, const struct crash *crash,
                    struct bytes input, struct error *error);
int known_bugs_save_counts(struct known_bugs *known, struct error *error);
