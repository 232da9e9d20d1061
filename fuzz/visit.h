/* visit.h: fuzzes one seed: trims it, lets the solver at it, and runs batches of its mutants. */
#pragma once
#include "fuzz/intake/intake.h"
#include "fuzz/monitor/monitor.h"
#include "fuzz/mutate/message_havoc.h"
#include "fuzz/mutate/own_mutator.h"
#include "fuzz/run/budget.h"
#include "fuzz/solve/solver.h"
#include "fuzz/streaks.h"
#include "fuzz/visit_chance.h"
#include "util/rng.h"

/* Set the fields above the gap, which are borrowed, and call visitor_open(). It must not move. */
struct visitor {
    struct executor *executor;
    struct timeouts *timeouts;
    enum outcome wanted; /* of the inputs in the queue */
    struct queue *queue;
    struct intake *intake;
    struct monitor *monitor;
    struct mopt *mopt;
    struct odometer *odometer;
    struct time_account *account;
    struct stats *stats;
    size_t min_size, max_size; /* of a mutant */
    bool no_trim, only_ascii;
    const struct executor_options *opened_with;

    struct havoc *havoc;
    struct message_havoc *messages;  /* takes its place for a server; else NULL */
    struct own_mutator *own_mutator; /* NULL if the target has none */
    struct solver *solver;           /* NULL if it is off */
    struct visit_chance chance;
    struct streaks streaks;
    size_t longest_seed; /* in the queue at the first visit */
    struct budget audits, replacements;
};

/* The solver opens its executor with `solving`; NULL turns it off. */
void visitor_open(struct visitor *visitor, const struct executor_options *solving, struct rng *rng,
                  const struct notes *notes);
/* Does nothing to a zeroed struct. */
void visitor_close(struct visitor *visitor);

/* Fuzz the seed that the scheduler picks. */
int visit_next(struct visitor *visitor, struct error *error);
