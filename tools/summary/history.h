/* history.h: a quantity over the whole of a campaign, in constant memory. */
#pragma once
#include "util/base.h"

#define HISTORY_SLOTS 512

/* Samples fall into slots of equal length, which doubles whenever time outgrows them. A zeroed
 * history is empty. */
struct history {
    struct history_slot {
        double seconds, value; /* of the last sample in the slot */
    } slots[HISTORY_SLOTS];
    size_t count;
    double step; /* a slot's length in seconds */
};

/* A sample that is earlier than the last one is dropped. */
void history_add(struct history *history, double seconds, double value);

/* The time of the last sample, or 0. */
double history_end(const struct history *history);

/* The value at that time: interpolated between samples, and constant beyond them. */
double history_at(const struct history *history, double seconds);
