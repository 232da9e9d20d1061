/* draft.h: a file that is composed in memory and then written atomically. */
#pragma once
#include <stdio.h>

#include "util/error.h"

struct draft {
    FILE *stream;
    char *text;
    size_t size;
};

/* Returns the stream to print to. `draft` must stay in place until it is saved. */
FILE *draft_open(struct draft *draft);

/* Replace `directory`/`name` by what was printed, and release the draft even on failure. */
int draft_save(struct draft *draft, const char *directory, const char *name, struct error *error);
