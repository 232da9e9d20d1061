/* own_mutator.h: makes mutants with a harness's LLVMFuzzerCustomMutator and
 * LLVMFuzzerCustomCrossOver. They run in a snapshot of their own, confined and untraced, and
 * havoc answers their calls of LLVMFuzzerMutate. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/mutate/havoc.h"

/* Borrows what it points to. */
struct own_mutator_options {
    struct executor *executor; /* the campaign's */
    const struct executor_options *opened_with;
    struct havoc_options havoc;
    const struct notes *notes;
    /* Adds what has been written to the batch's buffer. It gets the context of `havoc`. */
    void (*add)(void *context, uint8_t *buffer, size_t size);
};

struct own_mutator;

/* NULL if the target has neither function. */
struct own_mutator *own_mutator_create(const struct own_mutator_options *options);
void own_mutator_destroy(struct own_mutator *mutator);

/* If it is this mutator's turn, add up to `count` mutants of `seed` to the campaign's batch.
 * Returns their number. */
int own_mutator_fill(struct own_mutator *mutator, struct bytes seed, const struct visit *visit,
                     size_t count, struct error *error);
