/* text_file.h: a file that is composed in memory and then written atomically. */
#pragma once
#include <stdio.h>

#include "util/error.h"

struct text_file {
    FILE *stream;
    char *text;
    size_t size;
};

/* Returns the stream to print to. `file` must stay in place until it is saved. */
FILE *text_file_open(struct text_file *file);

/* Replace `directory`/`name` by what was printed, and release the file even on failure. */
int text_file_save(struct text_file *file, const char *directory, const char *name,
                   struct error *error);
