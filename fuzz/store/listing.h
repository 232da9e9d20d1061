/* listing.h: the names in a directory, and the input files under one. */
#pragma once
#include "util/array.h"
#include "util/error.h"

/* Owns its strings. */
typedef ARRAY(char *) name_list;

/* Add the names in `directory` that start with `prefix`, never "." and "..", and sort the list.
 * Ids sort by value. Returns 0 or -errno. */
int listing_names(name_list *names, const char *directory, const char *prefix);
void listing_free_names(name_list *names);

struct listed_input {
    char *path;
    const char *name; /* the part of the path below the directory that was listed */
    size_t size;
    uint64_t changed_ns; /* ctime, which a copy cannot set back */
    uint64_t chance;     /* that it was found under; CHANCE_REAL if the file does not say */
};
typedef ARRAY(struct listed_input) input_list;

/* Add the regular files under `path` in order of name, or `path` itself if it is no directory.
 * Links are followed, and each directory is read once. Left out are dot directories, the
 * directory `except` (which may be NULL) if it lies below `path`, the README.txt among a fuzzer's
 * finds, and all of a fuzzer's instance directory but its queue. What cannot be read below `path`
 * is skipped with a note. */
int listing_inputs(input_list *inputs, const char *path, const char *except,
                   const struct notes *notes, struct error *error);
void listing_sort_by_size(input_list *inputs);
void listing_free_inputs(input_list *inputs);
