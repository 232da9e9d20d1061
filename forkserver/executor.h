/* executor.h: runs inputs from a snapshot of the target. */
#pragma once
#include "forkserver/common/outcome.h"
#include "forkserver/executor_options.h"
#include "util/rng.h"

#define EXECUTOR_BATCH_LIMIT 256

struct executor;

/* Start the target and take the snapshot. A target that never reads its input is -ENODATA. */
int executor_open(struct executor **executor, const struct executor_options *options,
                  struct error *error);
void executor_close(struct executor *executor);

/* For a run's real time. */
void executor_set_timeout(struct executor *executor, uint64_t ns);
/* Sleeping takes no real time, but a run that sleeps for longer than both this and the timeout has
 * timed out. At first it is the timeout of the options. */
void executor_set_sleep_limit(struct executor *executor, uint64_t ns);
void executor_set_reset(struct executor *executor, enum reset_mode reset);

/* Runs from now on take their clock and random bytes from `chance`. */
void executor_set_chance(struct executor *executor, uint64_t chance);
uint64_t executor_chance(const struct executor *executor);
/* Whether a run with `chance` would have to start the target anew, since that value would have
 * changed its start-up. Any other change costs nothing. */
bool executor_chance_restarts(const struct executor *executor, uint64_t chance);
/* Another value than the present one, which needs no restart. */
uint64_t executor_vary_chance(const struct executor *executor, struct rng *rng);

struct executor_status {
    const char *image;       /* path of the program that reads the input: the one covered */
    const char *fork_reason; /* NULL while most runs are reset in place; else why not, in words */
    bool startup_drew;       /* its own start-up read the clock, or took random bytes */
    uint64_t runs;
    uint64_t workers;
};
struct executor_status executor_status(struct executor *executor);

/* Where the snapshot is taken. After a change of the target's `snapshot`, the next run moves it. */
const struct snapshot_point *executor_point(const struct executor *executor);

/* A copy of `data` in the form that a run takes, with its size in `size`; or NULL if runs take any
 * input as it is. The caller frees it. */
uint8_t *executor_adapt(const struct executor *executor, const uint8_t *data, size_t *size);

/* The count classes that are no news for runs with this outcome: EDGE_LIMIT bytes by edge id,
 * zero at first. The caller keeps them up to date; the executor only reads them. */
uint8_t *executor_seen(struct executor *executor, enum outcome outcome);

enum run_flags {
    RUN_FRESH = 1, /* in a new worker, which retains nothing from earlier runs */
    RUN_HASH_OUTPUT = 2,
};

/* Run one input of at most INPUT_LIMIT bytes. If `hits` is not NULL it gets the run's edges,
 * valid until the next run. A target that misbehaves gives a result, never an error. A batch's
 * inputs and results stay valid across this call, so `input` may be one of them. */
int executor_run(struct executor *executor, struct bytes input, unsigned flags,
                 struct run_result *result, struct hits *hits, struct error *error);

/* The fast way: build inputs in place and run them all with one process switch.
 *
 *     executor_batch_clear(e);
 *     while (more && (buffer = executor_batch_buffer(e, capacity)))
 *         executor_batch_add(e, mutate(buffer, capacity));
 *     executor_batch_run(e, results, error);
 */
void executor_batch_clear(struct executor *executor);
/* Room for the next input, or NULL if the batch is full. An empty batch has INPUT_LIMIT. */
uint8_t *executor_batch_buffer(struct executor *executor, size_t capacity);
void executor_batch_add(struct executor *executor, size_t size);
/* Make the batch copies of as many of `inputs` as fit. */
void executor_batch_fill(struct executor *executor, const struct bytes *inputs, size_t count);
/* The target cannot change these bytes. */
struct bytes executor_batch_input(const struct executor *executor, size_t index);
/* Whether the target is a harness whose calls can do without resets (agent/streaks.h). */
bool executor_has_streaks(const struct executor *executor);
/* Let those of batches do so. A result with `earlier_calls` may then be wrong for its input alone.
 */
void executor_batch_allow_streaks(struct executor *executor, bool allows);
/* Returns how many inputs ran, from the first on. That is fewer than all only when the batch has
 * already taken over 100 ms. `novel` is judged against the `seen` of before the batch. */
int executor_batch_run(struct executor *executor, struct run_result *results, struct error *error);
