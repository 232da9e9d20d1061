/* run_files.h: runs many files, in batches. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/store/listing.h"

/* Told of each run, while the executor has its chance value. `result->novel` may be out of date,
 * but only towards true. It may call executor_run(), but not use a batch. Anything but 0 ends the
 * runs and is its result. */
typedef int run_files_handler(void *context, const struct listed_input *file, struct bytes input,
                              const struct run_result *result, struct error *error);

/* The `count` files in an order that needs few restarts: those whose chance values have the same
 * start-up part come together, in the order given. The caller frees the array. */
const struct listed_input **run_files_order(struct executor *executor,
                                            const struct listed_input *files, size_t count);

/* Run each of them in that order, under its own value or else the present one. One that cannot be
 * read, or is larger than INPUT_LIMIT, is skipped with a note. */
int run_files(struct executor *executor, const struct listed_input *files, size_t count,
              run_files_handler *handler, void *context, const struct notes *notes,
              struct error *error);

/* Read a file on which an executor can look for the snapshot point: the first that is neither
 * empty nor too large. If there is none, gives a short text. The caller frees the data. */
struct bytes run_files_sample(const input_list *files);
