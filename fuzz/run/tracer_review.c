#include "fuzz/run/tracer_review.h"

#include <errno.h>

#include "util/clock.h"

#define PERIOD_NS      NS_PER_SECOND
#define PERIOD_RUNS    20
#define LOSSY_PERIODS  5
#define LEAST_PAUSE_NS (10 * NS_PER_SECOND)
#define PAUSE_PER_RACE 100 /* times as long as it took */

bool loss_watch_update(struct loss_watch *watch, uint64_t now_ns, uint64_t runs, uint64_t lossy)
{
    if (now_ns - watch->since_ns < PERIOD_NS || runs - watch->runs < PERIOD_RUNS)
        return false;
    bool too_much = race_loses_too_much(runs - watch->runs, lossy - watch->lossy);
    *watch = (struct loss_watch){now_ns, runs, lossy, too_much ? watch->periods + 1 : 0};
    return watch->periods >= LOSSY_PERIODS;
}

static int race_again(struct tracer_review *review, struct error *error)
{
    bool soft_in_use = review->tracing->choice == TRACER_SOFT;
    const char *queue = review->corpus->output->shelves[SHELF_QUEUE].directory;
    input_list files = {0};
    struct race race;
    int status = listing_inputs(&files, queue, NULL, &(struct notes){0}, error);
    if (status == 0)
        status = tracing_race(&race, review->options, &files, false, error);
    listing_free_inputs(&files);
    if (status < 0) /* the tracer in use still works */
        return status == -EINTR ? status : 0;

    struct race_verdict verdict = race_judge(&race, soft_in_use);
    if (verdict.takes_pt != soft_in_use)
        return 0;
    notes_say(review->notes, "changing to %s (%s)",
              verdict.takes_pt ? "Intel PT" : "the software tracer", verdict.reason);
    /* Should PT then fail its check, the campaign must still go on. */
    review->plan.choice = verdict.takes_pt ? TRACER_AUTO : TRACER_SOFT;
    return -ERESTART;
}

static int heed_losses(struct tracer_review *review, struct pt_stats stats)
{
    if (!review->plan.is_open) {
        notes_say(review->notes,
                  "Intel PT could not follow %lu of %lu runs, so coverage is missed; use --tracer "
                  "soft, or see `slime-pt doctor`",
                  stats.lossy, stats.runs);
        review->has_warned = true;
        return 0;
    }
    notes_say(review->notes,
              "changing to the software tracer (Intel PT could not follow %lu of %lu runs)",
              stats.lossy, stats.runs);
    review->plan = (struct tracer_plan){TRACER_SOFT, .is_open = false};
    return -ERESTART;
}

int tracer_review_if_due(struct tracer_review *review, struct error *error)
{
    if (!review->plan.is_open && (!review->tracing->pt || review->has_warned))
        return 0;
    uint64_t now = clock_ns();
    struct pt_stats stats = tracing_stats(review->tracing);
    if (loss_watch_update(&review->losses, now, stats.runs, stats.lossy))
        return heed_losses(review, stats);
    if (!review->plan.is_open)
        return 0;

    size_t entries = review->corpus->entries.count;
    if (!review->entries_then) {
        review->entries_then = entries;
        review->not_before_ns = now + LEAST_PAUSE_NS;
    }
    bool has_changed = entries > review->entries_then + review->entries_then / 2;
    if (!has_changed || now < review->not_before_ns)
        return 0;
    int status = race_again(review, error);
    review->entries_then = entries;
    review->not_before_ns = now + MAX((clock_ns() - now) * PAUSE_PER_RACE, LEAST_PAUSE_NS);
    return status;
}
