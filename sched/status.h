/* status.h: what the scheduler shows of its progress. */
#pragma once
#include "sched/property.h"

enum stage {
    STAGE_WARM_UP,
    STAGE_EXPLOITATION,
    STAGE_EXPLORATION,
};

/* "warm-up", "exploitation" or "exploration". */
const char *sched_stage_name(enum stage stage);

/* What the pulls of one queue cost and gave. */
struct arm_totals {
    uint64_t pulls, executions, ns, finds;
};

struct sched_status {
    enum stage stage;
    enum property queue; /* the one being pulled, in Exploitation */
    uint32_t top;        /* a bit for each property that decides replacements */
    uint64_t iterations, pulls, replacements;
    uint64_t cycles, cycles_without_finds;
    uint32_t seeds, favoured, pending, pending_favoured; /* pending: never visited */
    uint32_t max_depth;
    struct arm_totals arms[PROPERTY_COUNT];
};
