#include "fuzz/crash/reduction.h"

#include <string.h>

#include "forkserver/common/messages.h"
#include "forkserver/server/readings.h"
#include "util/alloc.h"

struct bytes reduction_best(const struct reduction *reduction)
{
    if (!reduction->has_messages)
        return shrink_best(&reduction->shrink);
    return (struct bytes){reduction->data, reduction->size};
}

static size_t count_messages(const struct reduction *reduction)
{
    return messages_count(reduction_best(reduction));
}

void reduction_start(struct reduction *reduction, const struct target *target, struct bytes input)
{
    *reduction = (struct reduction){.has_messages = target->port};
    if (!reduction->has_messages) {
        shrink_start(&reduction->shrink, input);
        return;
    }
    struct bytes session = readings_first(input, target->port);
    reduction->data = (uint8_t *)session.data;
    reduction->size = session.size;
    reduction->trial = alloc_copy(session.data, session.size);
    reduction->span = reduction->end = count_messages(reduction);
}

void reduction_free(struct reduction *reduction)
{
    shrink_free(&reduction->shrink);
    free(reduction->data);
    free(reduction->trial);
    *reduction = (struct reduction){0};
}

/* The best with `message`, or with NULL nothing, in place of those from `first` to `end`. */
static struct bytes compose(struct reduction *reduction, size_t first, size_t end,
                            const struct bytes *message)
{
    struct bytes rest = reduction_best(reduction), kept;
    uint8_t *out = reduction->trial;
    for (size_t i = 0; messages_next(&rest, &kept); i++)
        if (i < first || i >= end)
            out = messages_put(out, kept);
        else if (message)
            out = messages_put(out, *message);
    reduction->trial_size = (size_t)(out - reduction->trial);
    return (struct bytes){reduction->trial, reduction->trial_size};
}

static bool next_drop(struct reduction *reduction, struct bytes *trial)
{
    while (reduction->span && !reduction->end) {
        reduction->span /= 2;
        reduction->end = count_messages(reduction);
    }
    if (!reduction->span)
        return false;
    size_t end = reduction->end;
    reduction->end -= MIN(reduction->span, end);
    *trial = compose(reduction, reduction->end, end, NULL);
    return true;
}

static bool next_shrink(struct reduction *reduction, struct bytes *trial)
{
    for (; reduction->end; reduction->end--) {
        size_t index = reduction->end - 1;
        struct bytes message = messages_get(reduction_best(reduction), index);
        if (!reduction->shrink.data)
            shrink_start(&reduction->shrink, message);
        if (shrink_next(&reduction->shrink, &message)) {
            *trial = compose(reduction, index, index + 1, &message);
            return true;
        }
        shrink_free(&reduction->shrink);
    }
    return false;
}

bool reduction_next(struct reduction *reduction, struct bytes *trial)
{
    if (!reduction->has_messages)
        return shrink_next(&reduction->shrink, trial);
    for (;;) {
        bool shrinks = reduction->phase == REDUCE_SHRINKING;
        if (shrinks ? next_shrink(reduction, trial) : next_drop(reduction, trial))
            return true;
        if (reduction->phase == REDUCE_DROPPING_AGAIN)
            return false;
        reduction->phase = shrinks ? REDUCE_DROPPING_AGAIN : REDUCE_SHRINKING;
        reduction->span = 1;
        reduction->end = count_messages(reduction);
    }
}

void reduction_accept(struct reduction *reduction)
{
    if (reduction->shrink.data)
        shrink_accept(&reduction->shrink);
    if (reduction->has_messages) {
        reduction->size = reduction->trial_size;
        memcpy(reduction->data, reduction->trial, reduction->size);
    }
}
