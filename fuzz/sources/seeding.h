/* seeding.h: gives a campaign its first inputs: an earlier queue, the user's seeds, or our own. */
#pragma once
#include "fuzz/intake/intake.h"
#include "fuzz/sources/starting_inputs.h"

/* Borrows what it points to. */
struct seeding_options {
    struct executor *executor;
    const struct executor_options *opened_with;
    struct timeouts *timeouts; /* raised if the seeds are slow */
    enum outcome wanted;       /* of the inputs in the queue */
    struct intake *intake;
    const struct queue *queue;
    bool seeds_given; /* by -i */
    size_t max_size;  /* of a built-in seed */
    const struct campaign_observer *observer;
    const struct notes *notes;
};

/* Run all of `inputs`, or the built-in seeds. On success the scheduler has a seed. Gives
 * CAMPAIGN_SEEDS_CRASH if it has none and some crash. */
int seeding_run(const struct seeding_options *options, const struct starting_inputs *inputs,
                struct error *error);
