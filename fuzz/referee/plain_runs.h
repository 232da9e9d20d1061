/* plain_runs.h: gives each seed and each saved hang a run on the plain binary, which may crash
 * where the fuzzer's run did not. */
#pragma once
#include "fuzz/intake/intake.h"
#include "fuzz/run/budget.h"

/* Set the fields above the gap and leave the rest zero. It owns `seeds`, and borrows the others. */
struct plain_runs {
    struct intake *intake;
    const struct timeouts *timeouts;
    const struct output *output;
    struct time_account *account;
    struct stats *stats;
    input_list seeds;

    size_t seeds_done;
    struct budget hangs;
};

void plain_runs_open(struct plain_runs *runs);
/* Does nothing to a zeroed struct. */
void plain_runs_close(struct plain_runs *runs);

size_t plain_runs_seeds_left(const struct plain_runs *runs);
/* Run the next seed, if there is one, and further ones until `ns` have passed. */
int plain_runs_of_seeds(struct plain_runs *runs, uint64_t ns, struct error *error);

/* Run the next hang, within a share of the time that is booked to timeouts. Cheap if there is none.
 */
int plain_runs_of_hangs(struct plain_runs *runs, struct error *error);
