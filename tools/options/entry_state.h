/* entry_state.h: chooses the state in which a program's function is called. That is the one in
 * which the program itself first calls it, if some input makes it do so. */
#pragma once
#include "forkserver/target.h"

struct entry_state {
    const char *const *inputs; /* NULL, or files and directories to try, NULL-terminated */
    const char *output;        /* NULL, or a campaign's directory, which keeps the choice */
    char *file;                /* owns the chosen path */
};

/* If the target has --entry, check that its function can be called, and set `reach_with` unless the
 * user has. */
int entry_state_choose(struct entry_state *state, struct target *target, uint64_t timeout_ns,
                       struct error *error);
