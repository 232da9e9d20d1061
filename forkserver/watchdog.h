/* watchdog.h: sees one ticket through. It answers the workers' requests, and stops runs that take
 * too long or use too much. */
#pragma once
#include "forkserver/snapshot_process.h"

#define BATCH_PATIENCE (100 * NS_PER_MS)

/* Converts the agent's time stamp counter. */
struct ticks {
    uint64_t first_ns, first_tick;
    double ns_per_tick;
};

struct ticks ticks_begin(void);

enum watch_end {
    WATCH_DONE,   /* the jobs before `*next` have results */
    WATCH_REPEAT, /* the same, and the tracer wants job `*next` run again in a new worker */
    WATCH_STUCK,  /* job `*next` or a later one could not be stopped */
    WATCH_BROKEN, /* job `*next` or a later one has wrecked the agent or the channel */
};

/* Run the jobs from `*next` to `end`. Returns an enum watch_end, or a negative errno. After
 * anything but the first two, the snapshot process is of no more use. */
int watchdog_run(struct snapshot_process *process, const struct executor_options *options,
                 struct ticks *ticks, uint32_t *next, uint32_t end, struct error *error);
