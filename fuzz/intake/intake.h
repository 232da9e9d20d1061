/* intake.h: what becomes of a run. It is classified (classify.h), and each class has one owner:
 *
 *     new           queue.h
 *     crash         crashes.h, which gives a false alarm back for the queue
 *     slow          slow.h, which runs it for longer; that run is classified in turn
 *     hang, limit   findings.h
 *
 * No owner calls another. Whatever runs the target changes the executor's timeout, and may return
 * -EINTR, which ends the campaign cleanly. An `input` must stay valid across single runs.
 * The executor must still have the chance value of its run, and only intake_work() changes that. */
#pragma once
#include "fuzz/intake/queue.h"
#include "fuzz/run/observer.h"
#include "fuzz/run/odometer.h"
#include "fuzz/run/reset_guard.h"
#include "fuzz/run/timeouts.h"

/* The intake borrows what these point to. */
struct intake_options {
    struct executor *executor;
    const struct program *program;
    struct novelty *novelty;
    struct reset_guard *reset_guard;
    const struct timeouts *timeouts;
    enum outcome wanted; /* of the inputs in the queue */

    struct queue *queue;
    struct triage *triage;
    struct output *output;

    const struct odometer *odometer;
    struct time_account *account;
    struct stats *stats;
    const struct notes *notes;
};

struct intake;

struct intake *intake_open(const struct intake_options *options);
/* Takes NULL. */
void intake_close(struct intake *intake);

/* Review the stored bugs, and learn what the saved faults cover. With `make_reports`, as after
 * afl-fuzz, the crashes get the reports that they lack. */
int intake_relearn(struct intake *intake, bool make_reports,
                   const struct campaign_observer *observer, struct error *error);

/* Deal with a run that is novel or did not end as wanted. Returns 1 if it was a find: a new queue
 * entry or a new bug. */
int intake_judge(struct intake *intake, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error);
/* The same, but an input that ends as wanted enters the queue even if it covers nothing new. */
int intake_keep(struct intake *intake, struct bytes input, const struct run_result *result,
                const struct origin *origin, struct error *error);
/* The same for any run that ended as wanted, repeated in a fresh worker to check the reset. */
int intake_audit(struct intake *intake, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error);
/* For a run that a stop leaves no time to judge: a crash that looks like news is kept waiting. */
int intake_set_aside(struct intake *intake, struct bytes input, const struct run_result *result,
                     const struct origin *origin, struct error *error);

/* Run an input on the plain binary for at most `timeout_ns`. If it crashes there, it is a finding,
 * whatever the fuzzer's run did. */
int intake_try_plain(struct intake *intake, struct bytes input, const struct origin *origin,
                     uint64_t timeout_ns, struct error *error);
/* Keep and count an input that the fuzzer runs otherwise than the plain binary does. */
int intake_keep_differing(struct intake *intake, struct bytes input, const struct origin *origin,
                          struct error *error);
/* Keep the inputs of a harness's calls, of which the last has crashed but does not by itself. */
int intake_keep_sequence(struct intake *intake, const struct bytes *inputs, size_t count,
                         const struct origin *origin, struct error *error);

/* Schedule a file of the queue again, if it still ends as wanted. */
int intake_resume(struct intake *intake, const struct listed_input *file, struct bytes input,
                  const struct run_result *result, struct error *error);
/* Put a mutant in the place of the entry `old`, if it holds up when run again. */
int intake_replace(struct intake *intake, uint32_t old, struct bytes input,
                   const struct run_result *result, const struct origin *origin,
                   struct error *error);

/* Between visits: do what waits, as far as the budgets allow. Cheap when there is nothing. */
int intake_work(struct intake *intake, struct error *error);
/* At the end: spend a little time on the crashes that wait. */
int intake_finish(struct intake *intake, struct error *error);
