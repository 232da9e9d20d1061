/* monitor.h: keeps a running campaign's screen and files up to date, and says when to stop. */
#pragma once
#include "fuzz/monitor/figures.h"
#include "fuzz/monitor/limits.h"
#include "fuzz/mutate/mopt.h"
#include "fuzz/run/observer.h"

/* Set the fields above the gap, which are borrowed, and call monitor_start(). */
struct monitor {
    struct figures figures;
    struct time_account *account;
    const struct program *program;
    const struct mopt *mopt;
    const struct campaign_observer *observer;
    const char *command_line;
    const struct campaign_limits *limits;
    const volatile sig_atomic_t *stop;
    uint64_t crashes_at_start; /* in crashes/, before the seeds ran */

    uint64_t execs_at_start;
    uint64_t refreshed_ns, plot_execs, plot_ns;
    uint64_t stats_due_ns, learning_due_ns;
    bool finishing; /* the caller sets this: limits no longer apply */
    enum campaign_ending ending;
};

/* The seeds have run: write the first figures. */
int monitor_start(struct monitor *monitor, struct error *error);
/* Call often. Gives -EINTR when it is time to stop. */
int monitor_tick(struct monitor *monitor, struct error *error);
/* The same between the results of one batch, which a stop would drop: only if they take long. */
int monitor_tick_if_late(struct monitor *monitor, struct error *error);
int monitor_finish(struct monitor *monitor, struct error *error);

/* How many more runs -E allows. */
uint64_t monitor_executions_left(const struct monitor *monitor);
/* The limits for a session that goes on where this one is. */
struct campaign_limits monitor_limits_left(const struct monitor *monitor);
