#include "fuzz/streaks.h"

#include <errno.h>
#include <string.h>

#include "util/alloc.h"
#include "util/clock.h"

#define STRAY_TIMEOUT_LIMIT 8
#define SEQUENCE_LIMIT      16
#define SEARCH_PERCENT      3
#define SAMPLING            2039 /* one in so many calls is repeated for no other reason */

struct batch {
    struct run_result *results;
    size_t count;
    const struct origin *origin;
};

void streaks_free(struct streaks *streaks)
{
    table_free(&streaks->sites);
    array_free(&streaks->earlier);
    array_free(&streaks->earlier_ends);
}

/* Copy the inputs that a crash in the next batch may depend on. */
static void remember(struct streaks *streaks, const struct batch *batch)
{
    size_t length = (size_t)batch->results[batch->count - 1].earlier_calls + 1;
    if (length <= batch->count)
        streaks->earlier.count = streaks->earlier_ends.count = 0;
    for (size_t i = batch->count - MIN(length, batch->count); i < batch->count; i++) {
        struct bytes input = executor_batch_input(streaks->executor, i);
        array_reserve(&streaks->earlier, streaks->earlier.count + input.size + 1);
        memcpy(streaks->earlier.items + streaks->earlier.count, input.data, input.size);
        streaks->earlier.count += input.size;
        array_push(&streaks->earlier_ends, streaks->earlier.count);
    }
}

static struct bytes remembered(const struct streaks *streaks, size_t index)
{
    size_t start = index ? streaks->earlier_ends.items[index - 1] : 0;
    return (struct bytes){streaks->earlier.items + start,
                          streaks->earlier_ends.items[index] - start};
}

static uint64_t site_key(const struct run_result *crash)
{
    return crash->site.instruction ^ crash->site.stack;
}

static int keep_sequence(struct streaks *streaks, const struct batch *batch, size_t job,
                         const struct run_result *crash, struct error *error)
{
    if (streaks->sequences == SEQUENCE_LIMIT || (*table_slot(&streaks->sites, site_key(crash)))++)
        return 0;
    streaks->sequences++;
    size_t known = streaks->earlier_ends.count, last = known + job;
    size_t count = MIN(crash->earlier_calls, last) + 1;
    AUTO_FREE struct bytes *inputs = alloc_zeroed(count, sizeof *inputs);
    for (size_t i = 0, at = last + 1 - count; i < count; i++, at++)
        inputs[i] = at < known ? remembered(streaks, at)
                               : executor_batch_input(streaks->executor, at - known);
    return intake_keep_sequence(streaks->intake, inputs, count, batch->origin, error);
}

/* Whether a call has depended on those before it. A busy machine can make any run time out, so it
 * takes several of those in a row. */
static bool shows_state(struct streaks *streaks, const struct run_result *in_streak,
                        const struct run_result *alone)
{
    if (in_streak->outcome == OUTCOME_TIMEOUT) {
        streaks->stray_timeouts += alone->outcome != OUTCOME_TIMEOUT;
        return streaks->stray_timeouts >= STRAY_TIMEOUT_LIMIT;
    }
    streaks->stray_timeouts = 0;
    if (alone->outcome == OUTCOME_TIMEOUT)
        return in_streak->outcome == OUTCOME_CRASH;
    return in_streak->outcome != alone->outcome || run_paths_differ(in_streak, alone);
}

static int repeat(struct streaks *streaks, const struct batch *batch, size_t job,
                  struct error *error)
{
    struct run_result in_streak = batch->results[job], *alone = &batch->results[job];
    int code = executor_run(streaks->executor, executor_batch_input(streaks->executor, job), 0,
                            alone, NULL, error);
    if (code) {
        *alone = in_streak;
        return code;
    }
    streaks->has_ended |= shows_state(streaks, &in_streak, alone);
    if (in_streak.outcome != OUTCOME_CRASH || alone->outcome == OUTCOME_CRASH)
        return 0;
    return keep_sequence(streaks, batch, job, &in_streak, error);
}

/* Whether an earlier input of the batch has taken the same path after a reset. */
static bool is_echo(const struct batch *batch, size_t job)
{
    const struct run_result *own = &batch->results[job];
    for (const struct run_result *other = batch->results; other < own; other++)
        if (other->checksum == own->checksum && other->outcome == OUTCOME_EXIT &&
            !other->earlier_calls)
            return true;
    return false;
}

static bool needs_repeat(struct streaks *streaks, const struct batch *batch, size_t job)
{
    const struct run_result *result = &batch->results[job];
    return result->earlier_calls &&
           (streaks->has_ended || result->outcome != OUTCOME_EXIT ||
            ++streaks->runs % SAMPLING == 0 || (result->novel && !is_echo(batch, job)));
}

/* The batch's results will not be used, so only a crash at a new site matters. */
static bool may_need_earlier_calls(struct streaks *streaks, const struct batch *batch, size_t job)
{
    const struct run_result *result = &batch->results[job];
    return result->earlier_calls && result->outcome == OUTCOME_CRASH &&
           !table_find(&streaks->sites, site_key(result));
}

static int repeat_chosen(struct streaks *streaks, const struct batch *batch,
                         bool (*is_chosen)(struct streaks *, const struct batch *, size_t),
                         struct error *error)
{
    int code = 0;
    for (size_t job = 0; !code && job < batch->count; job++)
        if (is_chosen(streaks, batch, job))
            code = repeat(streaks, batch, job, error);
    return code;
}

static int run_in_streaks(struct streaks *streaks, struct batch *batch, struct error *error)
{
    executor_batch_allow_streaks(streaks->executor, true);
    int ran = executor_batch_run(streaks->executor, batch->results, error);
    executor_batch_allow_streaks(streaks->executor, false);
    batch->count = (size_t)MAX(ran, 0);
    return MIN(ran, 0);
}

static int search(struct streaks *streaks, struct batch *batch, struct error *error)
{
    uint64_t started = clock_ns();
    streaks->searches.percent = SEARCH_PERCENT;
    if (streaks->sequences == SEQUENCE_LIMIT || !budget_allows(&streaks->searches, started))
        return 0;
    int code = run_in_streaks(streaks, batch, error)
                   ?: repeat_chosen(streaks, batch, may_need_earlier_calls, error);
    budget_spend(&streaks->searches, started, clock_ns());
    return code;
}

int streaks_run_batch(struct streaks *streaks, struct run_result *results,
                      const struct origin *origin, struct error *error)
{
    struct batch batch = {results, .origin = origin};
    if (!executor_has_streaks(streaks->executor))
        return executor_batch_run(streaks->executor, results, error);
    if (streaks->has_ended)
        return search(streaks, &batch, error)
                   ?: executor_batch_run(streaks->executor, results, error);
    int code = run_in_streaks(streaks, &batch, error);
    if (!batch.count)
        return code;
    code = repeat_chosen(streaks, &batch, needs_repeat, error);
    if (!code && streaks->has_ended) /* now also the calls that were passed over */
        code = repeat_chosen(streaks, &batch, needs_repeat, error);
    remember(streaks, &batch);
    /* At a stop, the crashes among the results are still set aside. */
    return code && code != -EINTR ? code : (int)batch.count;
}
