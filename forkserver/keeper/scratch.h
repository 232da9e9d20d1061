/* scratch.h: the store as a real directory, for targets that have no namespaces. */
#pragma once
#include "forkserver/keeper/plan.h"

#define SCRATCH_PREFIX "slime-pt-run-"

/* Create it, and set the plan's store and home. */
int scratch_create(struct plan *plan, struct error *error);
/* Remove it, whatever the depth and modes of what the target made there. */
void scratch_remove(const struct plan *plan);

/* The file that -f names, when the target has to find it at its real path. */
struct loan {
    const char *path; /* NULL if there is none */
    char *content;    /* NULL if the file did not exist */
    size_t size;
    struct timespec times[2];
};

/* Remember the file as it is, and put it back. */
int scratch_borrow(struct loan *loan, const char *path, struct error *error);
void scratch_give_back(const struct loan *loan);
