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

/* Besides 0 and a negative errno, a tracer may return these. */
enum {
    TRACER_REPEAT = 1,    /* this run's trace is no good: run the input again in a new worker */
    TRACER_REPEAT_IF_NEW, /* its counts may be too low, by chance */
    TRACER_LOSSY,         /* they may be too low, and a repeat would do no better */
    TRACER_REPLACE,       /* the next run needs a new worker */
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

    /* One run or a batch is about to begin. It may return TRACER_REPLACE. */
    int (*begin)(struct tracer *tracer, bool batch, struct error *error);

    /* Called about once a millisecond while they go on. */
    void (*drain)(struct tracer *tracer);

    /* A single run has ended, in whatever way, and no target code is running: complete the counts
     * in the channel. If NULL, the runtime has. After a few repeats of one input, the last counts
     * are taken as they are. */
    int (*collect)(struct tracer *tracer, struct error *error);

    /* The same for a batch: give each result in the channel its checksum, novelty and loss.
     * Returns, by job, whether that could be done; the others are run again, singly. If this is
     * NULL and collect is not, all inputs go one at a time. */
    const bool *(*collect_batch)(struct tracer *tracer);

    void (*destroy)(struct tracer *tracer);
};
