/* chances.h: choosing the value from which an executor's runs take their clock and random bytes.
 *
 * An executor whose value is CHANCE_REAL keeps it, whatever is stored with an input. A campaign's
 * other executors follow its first, so that one decides for all. */
#pragma once
#include "forkserver/executor.h"

/* A new value: the present date, with random low bits. */
uint64_t chances_draw(struct rng *rng);

/* The value for an input that was stored with `stored`: the present one if that is CHANCE_REAL. */
uint64_t chances_for_input(const struct executor *executor, uint64_t stored);
/* Set that value. The next run may then have to start the target anew. */
void chances_replay(struct executor *executor, uint64_t stored);

/* As much of that value as the present start-up allows. */
uint64_t chances_nearest(const struct executor *executor, uint64_t stored);
