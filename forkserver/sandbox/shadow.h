/* shadow.h: the files as a target under Landlock sees them: the real ones, with its changes on top.
 *
 * What it writes outside the store lies in a tree in the store that repeats the real path. A real
 * name that it has removed has a mark in another directory there, for good: whatever takes that
 * name later is in the tree. A directory that is in both places counts as real. */
#pragma once
#include <sys/stat.h>

#include "forkserver/sandbox/plan.h"

struct shadow {
    const struct plan *plan;
    char *root, *marks;
    bool is_used; /* else the kernel sees what the target is to see */
};

/* What a path leads to. */
struct place {
    char path[PATH_MAX];    /* as the target knows it, resolved */
    char actual[PATH_MAX];  /* where the file is; for a missing one, where it would be made */
    struct stat status;     /* zero if it is missing */
    bool is_real;           /* `actual` lies outside the store */
    bool has_real;          /* a real file has this name, even if a copy covers it */
    bool in_real_directory; /* whose permissions then decide about the name */
    bool is_diverted;       /* the kernel would not get here by that path */
    bool must_be_directory; /* the path ends in a slash */
};

void shadow_init(struct shadow *shadow, const struct plan *plan);

/* Follow the absolute `path`, and a link at its end if `follow` is set. `place` is zeroed. Only the
 * last name may be missing. Returns 0 or -errno, and sets `is_diverted` either way. The kernel's
 * own trees, such as /proc, mean something else to each process: they give -EACCES. */
int shadow_find(const struct shadow *shadow, const char *path, bool follow, struct place *place);

/* Where the store has, or would have, the file that the target knows as `path`. To be freed. */
char *shadow_copy_path(const struct shadow *shadow, const char *path);

bool shadow_is_removed(const struct shadow *shadow, const char *path);
int shadow_mark_removed(struct shadow *shadow, const char *path);
