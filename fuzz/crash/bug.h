/* bug.h: one bug as it is kept on disk, in INSTANCE/bugs/ID/. A cause of hangs or limits is kept in
 * the same way, in INSTANCE/runaways/ID/.
 *
 *     input         the smallest input known to show it; input.EXT is the same under -e
 *     reproduce.sh  shows it without slime-pt
 *     report.txt    for people
 *     report.json   the same for programs; the directory is a bug once this file is there
 *
 * Whatever is written is flushed to the disk. */
#pragma once
#include <jansson.h>

#include "forkserver/common/checks.h"
#include "forkserver/common/outcome.h"
#include "util/array.h"
#include "util/error.h"

/* The folders of an instance that hold such directories. */
#define BUG_FOLDER     "bugs"
#define RUNAWAY_FOLDER "runaways"

enum steadiness {
    STEADINESS_UNKNOWN,
    STEADINESS_STEADY, /* its input has shown it in each of several runs */
    STEADINESS_FLAKY,
};

/* The strings may hold any text that the target chose. */
struct bug {
    uint64_t signature; /* ID is this in 16 hex digits: what its first crash got */
    /* What its crashes get in the build that last showed it; 0 in the oldest reports. */
    uint64_t current_signature;
    ARRAY(uint64_t) aliases; /* other signatures that they have had in that build */
    char *directory;
    uint64_t crashes; /* how many confirmed inputs showed it */
    int64_t found;    /* Unix time */
    int64_t fixed;    /* Unix time, or 0 while it is open */
    int64_t reopened; /* when it last came back, or 0 */
    uint64_t build;   /* the stamp of the build that last showed it or proved it fixed, or 0 */
    uint64_t chance;  /* that its input was found under, or CHANCE_REAL */
    enum steadiness steadiness;
    bool minimized;
    unsigned rules; /* the GROUPING_RULES that gave `current_signature`; 0 for the first */

    /* The report (crash_report.h), with commands for where the directory is now, and its parts. */
    json_t *report;
    char *kind;    /* such as "segv-write" or "heap-use-after-free" */
    char *place;   /* the innermost frame outside the language runtimes */
    char *command; /* reproduces it when pasted into a shell */
    char *text;    /* all of report.txt: registers and stack too */
    enum outcome outcome;
    enum check check; /* that it takes to show it, or 0 */

    bool outdated; /* the commands on disk are others */
    /* What a campaign's review has found (review.h). */
    bool unproven;        /* nothing is known of it in the present build */
    bool fails_otherwise; /* its input now shows another bug */
};

/* Whether its crashes have had that signature in the build that last showed it. */
bool bug_has_signature(const struct bug *bug, uint64_t signature);
void bug_add_signature(struct bug *bug, uint64_t signature);

/* Returns false if `directory` holds none. */
bool bug_load(struct bug *bug, const char *directory);
void bug_free(struct bug *bug);

/* The path of its input that ends in `extension`, which may be NULL. The caller frees it. */
char *bug_input_path(const struct bug *bug, const char *extension);
/* The caller frees the data. */
int bug_read_input(const struct bug *bug, struct bytes *input, struct error *error);

/* Write all its files, with `input` and with `report`, of which it keeps a reference. */
int bug_save(struct bug *bug, json_t *report, struct bytes input, struct error *error);
/* Write all but its input. */
int bug_rewrite(struct bug *bug, struct error *error);
/* Write only report.json, for what report.txt does not show. */
int bug_update(struct bug *bug, struct error *error);

typedef ARRAY(struct bug) bug_list;

/* Add those in `folder` of the instance directory OUT/NAME to `bugs`, which stays in order of
 * finding. A bug that the list has from another instance only adds its crashes, and is open if
 * either is. What cannot be read is left out. */
void bug_list_load(bug_list *bugs, const char *instance_directory, const char *folder);
/* Move the fixed ones of `bugs` to `fixed`, or drop them if that is NULL. */
void bug_list_take_fixed(bug_list *bugs, bug_list *fixed);
void bug_list_free(bug_list *bugs);
