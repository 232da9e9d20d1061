/* settings.h: SLIME's constants and its ablation switches. */
#pragma once
#include "util/base.h"

enum sched_profile {
    PROFILE_FAST,  /* stages of seconds */
    PROFILE_PAPER, /* the constants of the authors' implementation: stages of hours */
};

/* How Exploitation chooses a queue. */
enum sched_select {
    SELECT_UCBV,
    SELECT_RANDOM,
    SELECT_ALL, /* each in turn */
    SELECT_OFF, /* warm-up never ends */
};

/* An amount of work, used up as soon as either part is. A part that is 0 sets no bound. */
struct span {
    uint64_t executions, ns;
};

static inline bool span_used_up(struct span limit, struct span spent)
{
    return (limit.executions && spent.executions >= limit.executions) ||
           (limit.ns && spent.ns >= limit.ns);
}

static inline struct span span_since(struct span start, struct span now)
{
    return (struct span){now.executions - start.executions, now.ns - start.ns};
}

struct sched_settings {
    /* The user's switches. */
    enum sched_select select; /* --select */
    bool replace;             /* false: --no-replace */
    bool skip_members;        /* false (--no-skip): Exploitation skips no member of a queue */
    double queue_ratio;       /* --queue-ratio: the share of the corpus in each queue */
    double discount;          /* --discount: each Update multiplies the bandit's sums by this */

    /* What the profile decides. */
    uint32_t queue_floor, queue_ceiling;
    struct span window; /* finds are counted per window, to see the plateau that ends warm-up */
    struct span warm_up;
    uint32_t warm_up_cycles; /* at least; if not 0, warm-up ends only with a cycle */
    uint32_t pulls;          /* per Exploitation */
    struct span pull;        /* unbounded: one pass over the queue, best first */
    struct span visit;
    struct span exploration;
    uint32_t exploration_cycles; /* 0: only the span ends it */
    double slowness; /* a visit pays for mutants at most this much slower than is typical; 0: any */
    bool eager;      /* favoured seeds get their first visit at once, and havoc has no slow start */
};

struct sched_settings sched_settings_for(enum sched_profile profile);
