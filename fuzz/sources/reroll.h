/* reroll.h: now and then starts the target under a new chance value and runs some of the queue
 * there, to reach what depends on the clock and the random bytes of its start-up.
 *
 * It then goes back to the start-up that it left, so the queue of a target that does not care about
 * them has only one, and nothing else has to restart. */
#pragma once
#include "fuzz/intake/intake.h"
#include "fuzz/run/budget.h"

/* Set the fields above the gap, which are borrowed, and call reroll_open(). */
struct reroll {
    struct executor *executor;
    const struct timeouts *timeouts;
    enum outcome wanted; /* of the inputs in the queue */
    struct intake *intake;
    const struct corpus *corpus;
    const struct odometer *odometer;
    struct time_account *account;

    struct rng rng;
    struct budget budget;
    uint64_t pause_ns, due_ns;
    size_t next_entry;
};

/* Starting the target takes about `start_ns`. */
void reroll_open(struct reroll *reroll, uint64_t start_ns, uint64_t random_seed);

/* Between visits. Cheap when it is not due. */
int reroll_if_due(struct reroll *reroll, struct error *error);
