/* options.h: what the solver is given by its campaign. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/mutate/dictionary.h"
#include "fuzz/store/time_account.h"

/* Run all `count` inputs (at most EXECUTOR_BATCH_LIMIT) on the campaign's executor, fill
 * `results`, and keep what is new, as for mutants of the seed being visited. Returns the number
 * of finds, or a negative errno, which ends the solver's visit and is passed on. */
typedef int solver_try(void *context, const struct bytes *inputs, size_t count,
                       struct run_result *results, struct error *error);

/* The solver copies these, and borrows what they point to. */
struct solver_options {
    /* As for the campaign's executor. The solver starts a second one with its own tracer, at its
     * first visit. If that fails, it says so in a note and does no more. */
    struct executor_options executor;
    size_t min_size, max_size;
    bool has_messages; /* its inputs are sequences of them (forkserver/common/messages.h) */
    uint64_t random_seed;
    struct dictionary *dictionary;
    const struct time_account *account; /* the solver's time is what it books to ACTIVITY_SOLVING */
    struct notes notes;
    solver_try *try_inputs;
    void *context;
};
