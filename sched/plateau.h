/* plateau.h: notices that finds have dried up, which ends warm-up. */
#pragma once
#include "util/base.h"

/* Starts zeroed. */
struct plateau {
    uint64_t peak;
    bool reached; /* for good: some window had at most a twentieth of the best one's finds */
};

static inline void plateau_close_window(struct plateau *plateau, uint64_t finds)
{
    if (finds >= plateau->peak)
        plateau->peak = finds;
    else if (finds <= plateau->peak / 20)
        plateau->reached = true;
}
