/* limits.h: when a campaign stops, and why it did. */
#pragma once
#include <errno.h>

#include "util/base.h"

/* Each counts from the start of this session's fuzzing; 0 sets no limit. */
struct campaign_limits {
    uint64_t seconds, executions;
    uint64_t seconds_without_find;
    bool first_crash, first_visit;
    bool exhausted; /* many cycles have found nothing */
};

enum campaign_ending {
    ENDING_SIGNAL,
    ENDING_TIME,
    ENDING_EXECUTIONS,
    ENDING_NO_FINDS,
    ENDING_CRASH,
    ENDING_VISIT,
};

/* The failure of a campaign that has no seed to start from, because they crash. */
#define CAMPAIGN_SEEDS_CRASH (-ENOTRECOVERABLE)
