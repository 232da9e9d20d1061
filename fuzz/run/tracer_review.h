/* tracer_review.h: in a campaign that may use either tracer, looks again at which is better. */
#pragma once
#include "fuzz/run/tracing.h"
#include "fuzz/store/corpus.h"

/* What one session of a campaign tells the next. */
struct tracer_plan {
    enum tracer_choice choice;
    bool is_open; /* to review */
};

/* Counts the periods in a row in which PT has lost too much. Starts zeroed. */
struct loss_watch {
    uint64_t since_ns, runs, lossy; /* at the start of the present period */
    unsigned periods;
};

/* Given the totals so far, returns whether the losses persist. */
bool loss_watch_update(struct loss_watch *watch, uint64_t now_ns, uint64_t runs, uint64_t lossy);

/* Set the fields above the gap, and leave the rest zero. It borrows what they point to. */
struct tracer_review {
    const struct tracing *tracing;
    const struct executor_options *options;
    const struct corpus *corpus;
    const struct notes *notes;
    struct tracer_plan plan;

    struct loss_watch losses;
    bool has_warned;     /* of them, where PT was asked for */
    size_t entries_then; /* at the last race */
    uint64_t not_before_ns;
};

/* Returns -ERESTART if the campaign is to go on as the plan now says. */
int tracer_review_if_due(struct tracer_review *review, struct error *error);
