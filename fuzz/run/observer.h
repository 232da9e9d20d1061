/* observer.h: how a campaign tells its caller how things stand. */
#pragma once
#include "fuzz/store/stats.h"

/* Called some times a second. Labels are string literals. */
struct campaign_observer {
    void (*progress)(void *context, const char *label, uint64_t done, uint64_t total);
    void (*update)(void *context, const struct stats *stats);
    void *context;
};
