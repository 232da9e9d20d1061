/* trim.h: cuts the parts out of an input that make no difference to its path. */
#pragma once
#include "util/error.h"

#define TRIM_BATCH_LIMIT 32

/* Run the inputs. Returns the index of the first that takes the same path, `count` if none does,
 * or a negative errno. */
typedef int trim_test(void *context, const struct bytes *inputs, size_t count, struct error *error);

struct trim_options {
    size_t min_size;
    uint64_t deadline_ns; /* by clock_ns() */
    size_t batch_limit;   /* from 1 to TRIM_BATCH_LIMIT */
    size_t *mark;         /* an offset, which is moved along with its byte */
    trim_test *test;
    void *context;
};

/* Shorten the `*size` bytes at `data` in place, with a few hundred tests at most. Whatever it
 * returns, they take the same path as before. */
int trim_input(uint8_t *data, size_t *size, const struct trim_options *options,
               struct error *error);
