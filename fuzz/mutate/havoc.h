/* havoc.h: makes mutants of a seed by stacking random changes. No mutant allocates.
 *
 *     capacity = havoc_begin(havoc, seed, focus, &visit);
 *     size = havoc_mutate(havoc, executor_batch_buffer(executor, capacity), &mutations[i]);
 *     ...and for a find, mopt_credit(mopt, mutations[i]);
 */
#pragma once
#include "fuzz/mutate/dictionary.h"
#include "fuzz/mutate/mopt.h"
#include "sched/sched.h"

/* The mutator borrows what these point to. */
struct havoc_options {
    size_t min_size, max_size; /* -g and -G; a seed above max_size is not cut, but cannot grow */
    uint64_t random_seed;
    const struct dictionary *dictionary;
    struct mopt *mopt;
    /* Some other seed to take bytes from (see sched_donor), valid until the next call or
     * havoc_begin; empty if there is none. Called about once in 16 mutants. */
    struct bytes (*donor)(void *context);
    void *context;
};

struct havoc;

struct havoc *havoc_create(const struct havoc_options *options);
void havoc_destroy(struct havoc *havoc);

/* Start on `seed`, which is borrowed until the next call. Changes are more frequent around the
 * offset `focus`. Returns the room that a mutant needs. */
size_t havoc_begin(struct havoc *havoc, struct bytes seed, size_t focus, const struct visit *visit);

/* Write a mutant to `buffer` and return its size. */
size_t havoc_mutate(struct havoc *havoc, uint8_t *buffer, struct mutation *mutation);

/* Write `input` with one change to `buffer`, and return its size. `capacity` is at least 1, and no
 * less than the input's size. It takes the place of havoc_begin(). */
size_t havoc_change(struct havoc *havoc, struct bytes input, const struct visit *visit,
                    uint8_t *buffer, size_t capacity);
