#include "tools/summary/history.h"

#include <math.h>

#define FIRST_STEP 0.25

static bool same_slot(const struct history *history, size_t index, double seconds)
{
    return floor(history->slots[index].seconds / history->step) == floor(seconds / history->step);
}

/* The first sample is never overwritten, so that the curve starts where the campaign did. */
static void put(struct history *history, struct history_slot sample)
{
    if (history->count < 2 || !same_slot(history, history->count - 1, sample.seconds))
        history->count++;
    history->slots[history->count - 1] = sample;
}

void history_add(struct history *history, double seconds, double value)
{
    if (!isfinite(seconds) || !isfinite(value) || seconds < history_end(history))
        return;
    history->step = MAX(history->step, FIRST_STEP);
    while (history->count == HISTORY_SLOTS) {
        history->step *= 2;
        history->count = 0;
        for (size_t i = 0; i < HISTORY_SLOTS; i++)
            put(history, history->slots[i]);
    }
    put(history, (struct history_slot){seconds, value});
}

double history_end(const struct history *history)
{
    return history->count ? history->slots[history->count - 1].seconds : 0;
}

double history_at(const struct history *history, double seconds)
{
    size_t after = 0;
    for (size_t end = history->count; after < end;) {
        size_t middle = (after + end) / 2;
        if (history->slots[middle].seconds <= seconds)
            after = middle + 1;
        else
            end = middle;
    }
    if (after == 0 || after == history->count)
        return history->slots[after ? after - 1 : 0].value;
    struct history_slot left = history->slots[after - 1], right = history->slots[after];
    double share = (seconds - left.seconds) / (right.seconds - left.seconds);
    return left.value + share * (right.value - left.value);
}
