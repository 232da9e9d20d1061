/* trim.h: cuts the parts out of an input that make no difference to its path. */
#pragma once
#include "util/error.h"

/* Run `input`. Returns 1 if it takes the same path, 0 if not, or a negative errno. */
typedef int trim_test(void *context, struct bytes input, struct error *error);

struct trim_options {
    size_t min_size;
    uint64_t deadline_ns; /* by clock_ns() */
    trim_test *test;
    void *context;
};

/* Shorten the `*size` bytes at `data` in place, with at most about 500 tests. Whatever it returns,
 * they take the same path as before. */
int trim_input(uint8_t *data, size_t *size, const struct trim_options *options,
               struct error *error);
