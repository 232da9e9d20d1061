/* stored_chance.h: how an input's file says which chance value it was found under. CHANCE_REAL
 * stands for none. */
#pragma once
#include <inttypes.h>

#include "forkserver/common/chance.h"

#define CHANCE_FORMAT "%016" PRIx64
#define CHANCE_DIGITS 16

/* The value that `text` starts with, in that format. */
uint64_t stored_chance_parse(const char *text);

/* From the file's name, from the report beside a bug's input, or from the file's mark. */
uint64_t stored_chance_of_file(const char *path);

/* For a file whose name is not ours to choose. Returns whether the file system keeps the mark. */
bool stored_chance_mark(const char *path, uint64_t chance);
