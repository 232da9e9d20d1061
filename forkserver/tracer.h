/* tracer.h: what the executor asks of a tracer. A tracer embeds this struct as its first member.
 * Any function but destroy may be NULL. */
#pragma once
#include <sys/types.h>

#include "props/counts.h"
#include "props/unpacked.h"

struct channel; /* forkserver/common/channel.h: the memory shared with the target */

/* The snapshot process, stopped at the snapshot point with the agent in place. It has forked no
 * worker yet; all workers will be its children, on the caller's CPUs. It runs only agent code. */
struct snapshot {
    pid_t pid;
    int memory;                  /* /proc/PID/mem, open until the next attach */
    const struct layout *layout; /* the agent's own code included; valid as long as `memory` */
    struct channel *channel;
    struct unpacked *unpacked; /* finds the unpacked code of its descendants */
};

/* Besides 0 and a negative errno, serve and collect may return this. */
enum {
    TRACER_REPEAT = 1,  /* this run's trace is no good: run the input again in a new worker */
    TRACER_REPLACE = 2, /* the counts stand, but the next run needs a new worker */
};

struct tracer {
    const char *name;
    /* The target runs translated, by the runtime that is linked with the agent. Otherwise it
     * runs its own code, and its system calls trap. */
    bool translates;

    /* A new snapshot process exists. Called again whenever the executor has to start the target
     * anew. */
    int (*attach)(struct tracer *tracer, const struct snapshot *snapshot, struct error *error);

    /* The running input has just mapped code; `layout` is its process now, borrowed for the call.
     * The worker is asleep meanwhile. The next input starts from the snapshot's layout again. */
    int (*mapped)(struct tracer *tracer, const struct layout *layout, struct error *error);

    /* Answer the request that the tracer's runtime has put in the channel. */
    int (*serve)(struct tracer *tracer, struct error *error);

    /* A run has ended, in whatever way, and no target code is running: add its edges to `counts`.
     * Inputs then go one at a time. If NULL, the runtime counts in the channel and inputs go in
     * batches. After a few TRACER_REPEATs of one input, the last counts are taken as they are. */
    int (*collect)(struct tracer *tracer, struct counts *counts, struct error *error);

    void (*destroy)(struct tracer *tracer);
};
