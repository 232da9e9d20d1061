/* slow.h: the owner of runs that were cut short. It runs them for longer, at once or when their
 * turn comes (ladder.h), and gives back those that then have an outcome. */
#pragma once
#include "fuzz/intake/ladder.h"
#include "fuzz/run/novelty.h"
#include "fuzz/run/timeouts.h"
#include "fuzz/store/backlog.h"
#include "fuzz/store/stats.h"

/* Set the fields above the gap, which are borrowed, and call slow_open(). */
struct slow {
    struct executor *executor;
    struct novelty *novelty;
    const struct timeouts *timeouts;
    struct time_account *account;
    struct stats *stats;
    struct backlog backlog; /* for those with new coverage */

    struct ladder ladder;
    struct table loops; /* by path: where such a run spends its time */
    struct budget probes;
    uint64_t due_ns; /* of the next look at the ladder */
};

/* How a longer run ended. A timeout is a hang. The hits last until the next run. */
struct longer_run {
    struct run_result result;
    struct hits hits;
};

void slow_open(struct slow *slow);
void slow_close(struct slow *slow);

/* Returns 1 if the input has an outcome already. */
int slow_take(struct slow *slow, struct bytes input, const struct run_result *first,
              const struct origin *origin, struct longer_run *run, struct error *error);

/* Give one waiting input its turn, if the budgets allow. Returns 1 if it now has an outcome: deal
 * with that, and then call slow_release(). Cheap when there is nothing to do. */
int slow_work(struct slow *slow, struct climber *climber, struct longer_run *run,
              struct error *error);
/* Unless it was `dealt_with`, its file stays for the next session. */
void slow_release(struct slow *slow, struct climber *climber, bool dealt_with);
