/* crashes.h: the owner of runs that crash. It decides which get a run on the plain binary.
 *
 * That costs as much as hundreds or thousands of mutants. So a crash that is news waits until there
 * is time, and the others are only sampled. Each is on disk before it runs again. */
#pragma once
#include "fuzz/intake/fault_edges.h"
#include "fuzz/intake/findings.h"
#include "fuzz/intake/known_crashes.h"
#include "fuzz/run/budget.h"
#include "fuzz/run/timeouts.h"
#include "fuzz/store/backlog.h"

/* An input that the plain binary has shown to be a false alarm. */
struct cleared {
    struct bytes input;
    struct origin origin;
};

/* Set the fields above the gap, which are borrowed, and call crashes_open(). */
struct crashes {
    struct executor *executor;
    struct novelty *novelty;
    struct triage *triage;
    const struct timeouts *timeouts;
    struct time_account *account;
    struct fault_edges *edges;
    struct known_crashes *known;
    const struct findings *findings;
    struct backlog backlog;

    name_list waiting; /* in the backlog, oldest first, from `next` on */
    size_t next;
    struct budget samples;
    ARRAY(struct cleared) cleared;
};

void crashes_open(struct crashes *crashes);
void crashes_close(struct crashes *crashes);

/* Returns 1 for a new bug. A seed is always confirmed and saved, unless it has been before. */
int crashes_take(struct crashes *crashes, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error);

/* Give an input that the fuzzer has not seen to crash a plain run, unless it is saved already. */
int crashes_try_plain(struct crashes *crashes, struct bytes input, const struct origin *origin,
                      uint64_t timeout_ns, struct error *error);

/* Hand over a false alarm that the other calls have come upon. The caller frees its data. */
bool crashes_next_cleared(struct crashes *crashes, struct cleared *cleared);

/* When there is no time to run anything: let the crash wait, if it looks like news. */
int crashes_set_aside(struct crashes *crashes, struct bytes input, const struct run_result *result,
                      const struct origin *origin, struct error *error);

/* Confirm those that wait, within the triage's share of the time. */
int crashes_work(struct crashes *crashes, struct error *error);
/* At the end: spend a second on them, and say how many are left. */
int crashes_finish(struct crashes *crashes, struct error *error);
