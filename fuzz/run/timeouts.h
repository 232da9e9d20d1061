/* timeouts.h: how long a campaign lets a run take (docs/command-line.md). They differ from one run
 * to the next, so whoever runs the target sets the one that is needed. */
#pragma once
#include "forkserver/common/outcome.h"

struct timeouts {
    uint64_t work_ns;  /* for mutants of the seed being visited */
    uint64_t limit_ns; /* the most that work_ns can be: -t, or else hang_ns */
    uint64_t hang_ns;
    bool given; /* by the user */
};

/* How long a run would have taken if its sleeps were real. The timeouts hold for that too. */
static inline uint64_t timeouts_duration(const struct run_result *result)
{
    return result->ns + result->slept_ns;
}

/* From -t and AFL_HANG_TMOUT; 0 for one that is not given. */
struct timeouts timeouts_make(uint64_t limit_ns, uint64_t hang_ns);

/* Unless they were given, make them suit a target whose seeds take `seed_ns`. Returns whether that
 * raised them. */
bool timeouts_allow_for(struct timeouts *timeouts, uint64_t seed_ns);

/* Set the work timeout for a seed's mutants. A run in a new worker takes `cold_ns` longer. */
void timeouts_set_work(struct timeouts *timeouts, uint64_t seed_ns, uint64_t cold_ns);
