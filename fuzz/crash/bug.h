/* bug.h: one bug as it is kept on disk, in INSTANCE/bugs/ID/:
 *
 *     input        the smallest input known to show it
 *     report.txt   for people
 *     report.json  the same for programs; the directory is a bug once this file is there
 *
 * Whatever is written is flushed to the disk. */
#pragma once
#include <jansson.h>

#include "util/array.h"
#include "util/error.h"

/* The strings may hold any text that the target chose. */
struct bug {
    uint64_t signature; /* equal for one bug in every instance; ID is this in 16 hex digits */
    /* The signature that its crashes get today. It differs if the ID was given by older rules, and
     * is 0 until that has been found out. */
    uint64_t current_signature;
    char *directory;
    char *kind;       /* such as "segv-write" or "heap-use-after-free" */
    char *place;      /* the innermost frame outside the language runtimes */
    char *command;    /* reproduces it when pasted into a shell */
    char *text;       /* all of report.txt: registers and stack too */
    uint64_t crashes; /* how many confirmed inputs had this signature */
    int64_t found;    /* Unix time */
    uint64_t chance;  /* that its input was found under, or CHANCE_REAL */
    bool check_heap;  /* it shows only under the checking allocator */
    int64_t fixed;    /* Unix time, or 0 while it is open */
    bool minimized;
};

typedef ARRAY(struct bug) bug_list;

/* The folders of an instance that hold such directories. */
#define BUG_FOLDER     "bugs"
#define RUNAWAY_FOLDER "runaways" /* one for each cause of hangs and limits */

/* Add those in `folder` of the instance directory OUT/NAME to `bugs`, which stays in order of
 * finding. A bug that the list already has only adds its crashes, so several instances count it
 * once. What cannot be read is left out. */
void bug_list_load(bug_list *bugs, const char *instance_directory, const char *folder);
/* Move the fixed ones of `bugs` to `fixed`. */
void bug_list_take_fixed(bug_list *bugs, bug_list *fixed);
void bug_list_free(bug_list *bugs);

/* The directory of a bug. The caller frees it. */
char *bug_directory(const char *instance_directory, uint64_t signature);
/* Write `bug`, which then has the kind, place, command and text of `report` (crash_report.h), with
 * `input`. */
int bug_save(struct bug *bug, json_t *report, struct bytes input, struct error *error);
/* Write only its count of crashes, its current signature and whether it is minimized. */
int bug_update(const struct bug *bug, struct error *error);
