/* campaign_parts.h: the state that a campaign's files share, and what each offers the others.
 *
 * Every function here that runs the target may return -EINTR, which ends the campaign cleanly.
 * Each run sets the timeout that it needs, since they differ from one run to the next. */
#pragma once
#include "fuzz/campaign.h"
#include "fuzz/crash/heap_check.h"
#include "fuzz/run/budget.h"
#include "fuzz/run/novelty.h"
#include "fuzz/solve/solver.h"
#include "fuzz/store/corpus.h"
#include "fuzz/store/sync.h"
#include "props/measure.h"

struct timeouts {
    uint64_t work_ns;  /* for mutants of the seed being visited */
    uint64_t limit_ns; /* the most that work_ns can be: -t, or else hang_ns */
    uint64_t hang_ns;
};

/* Inputs on a waiting shelf, oldest first. */
struct backlog {
    name_list names;
    size_t next;
};

struct faults {
    struct triage *triage;
    struct heap_check *heap_check; /* NULL if it is off */
    ARRAY(uint8_t) edges;          /* by id: a bit for each outcome that a saved input had there */
    struct table crash_paths;      /* checksum to the number of crashes since it was triaged */
    struct table instructions;     /* of crashes, to the number of their stack depths in `sites` */
    struct table sites;
    struct table slow_paths; /* checksums of runs cut short that turned out to be hangs */
    struct backlog crashes, slow;
    struct budget crash_samples, slow_samples, slow_news;
};

struct monitor {
    struct stats before;                          /* as the last session left them */
    uint64_t opened_ns, started_ns, last_find_ns; /* started_ns is 0 until fuzzing begins */
    uint64_t execs_at_start, crashes_at_start;
    uint64_t refreshed_ns, rate_ns, rate_execs, plot_execs, plot_ns;
    uint64_t stats_due_ns, learning_due_ns;
    bool finishing; /* limits no longer apply */
    enum campaign_ending ending;
};

struct campaign {
    const struct campaign_options *options;
    struct target target;
    enum outcome wanted; /* of the inputs in the queue */
    struct output output;
    struct stats stats;

    struct program *program;
    struct executor_options executor_options;
    struct tracing tracing;
    struct executor *executor;
    struct timeouts timeouts;
    bool reset_given_up;

    struct corpus corpus;
    struct novelty *novelty;
    struct table dismissed; /* checksums of runs that looked new, but ended otherwise when fresh */
    struct measure *measure;
    bool measure_is_stale;
    ARRAY(uint32_t) edge_ids; /* scratch */

    struct sched *sched;
    struct dictionary dictionary;
    struct mopt mopt;
    struct havoc *havoc;
    struct solver *solver; /* NULL if it is off */
    uint32_t visited;      /* the seed, or SEED_NONE between visits */
    struct budget audits, replacements;

    struct sync *sync; /* NULL if it is off */
    uint64_t sync_due_ns;

    struct faults faults;
    struct monitor monitor;
    struct time_account account;
};

/* Where an input came from: a mutant of `parent`, or else whatever `label` says. */
struct origin {
    uint32_t parent;
    const char *operation;
    unsigned depth;
    const char *label;
    bool keep; /* it enters the queue even if it covers nothing new */
};

/* seeding.c */

/* The queue of an earlier session, and the files under -i. */
struct starting_inputs {
    input_list queue, seeds;
};
int seeding_list(struct campaign *campaign, struct starting_inputs *inputs, struct error *error);
/* Run them all, or the built-in seeds. On success the scheduler has a seed. */
int seeding_run(struct campaign *campaign, const struct starting_inputs *inputs,
                struct error *error);

/* intake.c */

/* Deal with a run that is novel or did not end as wanted. Returns 1 if it was a find: a new queue
 * entry or a new bug. `input` must stay valid across single runs. */
int intake_judge(struct campaign *campaign, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error);
/* The same for any run, repeated in a fresh worker to see that the reset is faithful. */
int intake_audit(struct campaign *campaign, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error);
/* Schedule a file of the queue again. Returns 1 if it still ends as wanted. */
int intake_resume(struct campaign *campaign, const struct listed_input *file, struct bytes input,
                  const struct run_result *result, struct error *error);
/* Put a mutant in the place of the seed `old`, if it holds up when run again. */
int intake_replace(struct campaign *campaign, uint32_t old, struct bytes input,
                   const struct run_result *result, const struct origin *origin,
                   struct error *error);
/* The part of a file name that says where an input came from. The caller frees it. */
char *intake_describe(const struct campaign *campaign, const struct origin *origin);
sched_reassess intake_reassess;
sync_import intake_import;

/* faults.c: crashes, hangs and limits. Those that can find a bug return 1 for a new one. */

void faults_open(struct campaign *campaign);
void faults_close(struct faults *faults);
/* Learn what the saved crashes and hangs cover, so that they are not saved again. */
int faults_resume(struct campaign *campaign, struct error *error);
int faults_crash(struct campaign *campaign, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error);
/* A run was cut short by the work timeout. Returns 1 if it was given more time and then ended, as
 * `*result` now says. */
int faults_slow(struct campaign *campaign, struct bytes input, struct run_result *result,
                const struct origin *origin, struct error *error);
/* Save a run that reached the hang timeout or a limit, unless its `hits` are known. */
int faults_runaway(struct campaign *campaign, struct bytes input, const struct run_result *result,
                   struct hits hits, const struct origin *origin, struct error *error);
/* Do what waits, as far as the budgets allow. Cheap when there is nothing. */
int faults_work(struct campaign *campaign, struct error *error);
/* At the end: spend a little time on the crashes that wait. */
int faults_finish(struct campaign *campaign, struct error *error);

/* visit.c */

/* Fuzz the seed that the scheduler picks. */
int visit_next(struct campaign *campaign, struct error *error);
solver_try visit_try_inputs;
struct bytes visit_donor(void *campaign);

/* monitor.c */

void monitor_open(struct campaign *campaign);
/* The seeds have run: take back what earlier sessions learned, and write the first figures. */
int monitor_start(struct campaign *campaign, struct error *error);
/* Keep the figures and their files up to date. Gives -EINTR when it is time to stop. */
int monitor_tick(struct campaign *campaign, struct error *error);
/* The same between the results of one batch, which a stop would drop: only if they take long. */
int monitor_tick_if_late(struct campaign *campaign, struct error *error);
int monitor_finish(struct campaign *campaign, struct error *error);
/* Of all sessions. */
uint64_t monitor_executions(const struct campaign *campaign);
uint64_t monitor_run_ms(const struct campaign *campaign);
/* How many more runs -E allows. */
uint64_t monitor_executions_left(const struct campaign *campaign);
