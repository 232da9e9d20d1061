/* involved.h: which processes of a watched run have to run again for every input.
 *
 * Those are all that learn anything of the input, and all that are there once the first has, but
 * for mere wrappers. A shell, interpreter or launcher of the system is one unless it reads what
 * the others write, or is a shell that looks for their files. A utility of the system always is. So
 * is a program that forks and leaves, as a daemon's first process does. */
#pragma once
#include "forkserver/readers.h"

struct involved {
    const struct readers *readers;
    size_t root;  /* their nearest common ancestor */
    size_t since; /* when the first of them learnt of the input */
    bool piped;   /* cat gives the root the input on a pipe, and is left out */

    /* Private. */
    size_t feeder; /* that cat */
};

/* Returns false if nothing has read the input. */
bool involved_find(struct involved *involved, const struct readers *readers, bool allow_piped);

/* When a stage first learnt something of the input, or NEVER. */
size_t involved_learns(const struct involved *involved, size_t stage);

/* Whether any of `files` holds what another stage than this one may have made of the input. */
bool involved_has_product(const struct involved *involved, size_t stage, const file_ids *files);
