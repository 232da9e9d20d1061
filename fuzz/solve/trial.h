/* trial.h: how the solver runs inputs: with comparisons logged, or in batches for the campaign to
 * judge, their checksums put right first. After an error or the deadline every call does nothing,
 * so that callers need check only in long loops. */
#pragma once
#include "fuzz/solve/field.h"
#include "fuzz/solve/options.h"
#include "fuzz/solve/spacing.h"

/* A comparison of a checksum that the input stores with one that the target computes. */
struct checksum {
    uint64_t site;
    bool swapped;       /* the stored one is the right operand */
    struct field field; /* where it was when we learned this */
};

struct trial {
    const struct solver_options *options;
    struct tracer *tracer;
    struct executor *executor;
    uint64_t logged_runs;
    ARRAY(struct checksum) checksums;
    struct table suspicions; /* for each site, how often it has looked like a checksum */

    /* The current visit. */
    struct spacing spacing;
    uint64_t deadline; /* by trial_clock */
    size_t max_size;
    struct error *error;
    int code;             /* the first error */
    bool executor_failed; /* that error came from our own executor */
    unsigned finds;
    unsigned right_checksums;         /* how many checksums the seed gets right */
    ARRAY(struct run_result) results; /* by the number of the run */

    byte_array batch; /* inputs, end to end */
    struct queued {
        size_t run, size;
    } queued[EXECUTOR_BATCH_LIMIT];
    size_t count, batch_limit;
    byte_array candidate;
};

/* `trial` starts zeroed but for its options. */
int trial_open(struct trial *trial, uint64_t chance, struct error *error);
void trial_close(struct trial *trial);

/* Start a visit to `seed`, and return its comparisons as trial_log does. */
struct comparisons trial_begin(struct trial *trial, struct bytes seed, uint64_t allowed_ns,
                               struct error *error);

/* How long the solver has worked, without the time in which the campaign dealt with its finds. */
uint64_t trial_clock(const struct trial *trial);

bool trial_over(const struct trial *trial);

/* The comparisons that `input` makes, valid until the next call on this trial. */
struct comparisons trial_log(struct trial *trial, struct bytes input);

/* Make `array` a copy of `input`, with room for a patch. */
void trial_copy(byte_array *array, struct bytes input);

/* Apply a patch to such a copy, leaving room for another. */
void trial_patch(byte_array *array, const struct patch *patch);

static inline struct bytes trial_view(const byte_array *array)
{
    return (struct bytes){array->items, array->count};
}

/* Put the checksums in `input` right, if the seed has any, and queue it to be run. Returns the
 * number of that run. */
size_t trial_offer(struct trial *trial, byte_array *input);

/* The same for a copy of `input`. */
size_t trial_offer_copy(struct trial *trial, struct bytes input);

/* The same for a copy with one patch. */
size_t trial_offer_patched(struct trial *trial, struct bytes input, const struct patch *patch);

/* The result of a run, running what is queued if need be. An input that never ran has the
 * outcome OUTCOME_COUNT. */
struct run_result trial_result(struct trial *trial, size_t run);

/* Whether both runs took place, and took one path. */
bool trial_same_path(struct trial *trial, size_t first, size_t second);

/* Run what is queued. */
void trial_flush(struct trial *trial);

/* The checksum that this comparison checks, or NULL. */
const struct checksum *trial_checksum_at(const struct trial *trial,
                                         const struct comparison *record);
