/* review.h: at the start of a campaign, runs each stored bug whose target has changed. It is then
 * fixed, open with a new report, or left open with the reason why nothing can be said. */
#pragma once
#include "fuzz/crash/known_bugs.h"
#include "fuzz/run/observer.h"

/* Borrows what it points to. */
struct review {
    struct bytes sample; /* an input that the present command handles, or no data */
    uint64_t hang_ns;
    const struct campaign_observer *observer;
    const struct notes *notes;
};

/* Open the campaign's own, and review them. Returns 1 if the target has changed for any. */
int review_own(const struct review *review, struct known_bugs *known, struct error *error);

/* Review the same folder in the instances beside it that are not running, and that fuzzed the same
 * program. */
int review_others(const struct review *review, const struct known_bugs *own, struct error *error);
