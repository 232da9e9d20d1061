/* starting_inputs.h: the files that a session starts from. */
#pragma once
#include "fuzz/store/corpus.h"

/* A zeroed struct is empty. */
struct starting_inputs {
    input_list queue; /* of an earlier session */
    input_list seeds; /* under -i */
};

/* Add the files under each of `paths`, which is NULL or NULL-terminated, but none under `root`. A
 * path that cannot be read is an error only if there is no queue. */
int starting_inputs_add_seeds(struct starting_inputs *inputs, const char *const *paths,
                              const char *root, const struct notes *notes, struct error *error);

/* With `must_resume`, an empty queue is an error. */
int starting_inputs_add_queue(struct starting_inputs *inputs, struct corpus *corpus,
                              bool must_resume, const struct notes *notes, struct error *error);

void starting_inputs_free(struct starting_inputs *inputs);
