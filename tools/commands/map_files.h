/* map_files.h: the inputs of showmap, and where their maps may go. */
#pragma once
#include "fuzz/store/listing.h"
#include "util/table.h"

/* Zeroed, it is empty. */
struct map_files {
    input_list inputs;
    struct table identities; /* of the inputs that are regular files */
    struct table map_names;  /* those given out */
};

/* Add `path`, or the files under it, but none under the directory `output`. */
int map_files_add(struct map_files *files, const char *path, const char *output,
                  const struct notes *notes, struct error *error);

/* The same for each line of the file `list`. Blank lines are skipped, and blanks at the end of a
 * line are dropped unless they are part of a file's name. */
int map_files_add_list(struct map_files *files, const char *list, const char *output,
                       const struct notes *notes, struct error *error);

/* A path under `output` for the map of `input`: the input's name, with a number in front if an
 * earlier input had that name. The caller frees it. */
char *map_files_place(struct map_files *files, const struct listed_input *input,
                      const char *output);

/* Gives -EINVAL if writing to `map` would destroy an input. */
int map_files_check(const struct map_files *files, const char *map, struct error *error);

void map_files_free(struct map_files *files);
