/* known_bugs.h: one folder of an instance's bugs, as they are in memory and on disk. */
#pragma once
#include "fuzz/crash/bug.h"
#include "fuzz/crash/build_stamp.h"
#include "fuzz/crash/crash_setup.h"

/* Set the fields above the gap, which are borrowed, and call known_bugs_open(). */
struct known_bugs {
    struct crash_setup setup;
    struct build_stamp *stamp;
    const char *directory; /* of the instance */
    const char *folder;

    bug_list list;
    struct table unsaved; /* by signature: 1 if the count on disk is behind */
};

void known_bugs_open(struct known_bugs *known);
void known_bugs_close(struct known_bugs *known);

/* The open bug that `crash` shows, among those that have shown in this build; or NULL. */
struct bug *known_bugs_find(const struct known_bugs *known, const struct crash *crash);
size_t known_bugs_count_open(const struct known_bugs *known);
/* How to run that bug's input. */
struct crash_setup known_bugs_setup(const struct known_bugs *known, const struct bug *bug);

/* Count `crash`, which has a cause and ran under `setup`, for its bug, and set `*bug` to that.
 * Returns 1 if the bug is new or has come back; it is then on disk, with `input`. */
int known_bugs_add(struct known_bugs *known, const struct crash *crash,
                   const struct crash_setup *setup, struct bytes input, struct bug **bug,
                   struct error *error);

/* `crash` shows `bug`, which is therefore open. Write that report, and `input`. */
int known_bugs_save(const struct known_bugs *known, struct bug *bug, const struct crash *crash,
                    const struct crash_setup *setup, struct bytes input, struct error *error);
int known_bugs_save_counts(struct known_bugs *known, struct error *error);
