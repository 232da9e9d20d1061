/* facts.h: what the scheduler is told about seeds and mutants. */
#pragma once
#include "sched/property.h"

#define SEED_NONE UINT32_MAX

/* A borrowed list of distinct edge ids, ascending. */
struct edge_list {
    const uint32_t *ids;
    size_t count;
};

/* What calibration found out about an input. */
struct seed_facts {
    uint32_t id;       /* the caller's number for it: small, never used twice; gaps are fine */
    uint32_t parent;   /* SEED_NONE for an initial, imported or resumed seed */
    uint64_t checksum; /* of its trace */
    uint64_t ns;       /* its usual run time, measured as that of mutants is */
    size_t size;
    struct edge_list edges;
    /* The caller sets the properties of the trace, from PROPERTY_CMP_CONST_NUM to
     * PROPERTY_CRASH_NUM. The scheduler works out the others. */
    double values[PROPERTY_COUNT];
};

/* Set values[PROPERTY_UNTOUCH_NUM] and values[PROPERTY_CRASH_NUM] to what they are by now for a
 * seed. Called during an Update. */
typedef void sched_reassess(void *context, uint32_t id, double *values);

/* One run of a mutant of the seed being visited. */
struct mutant {
    uint64_t checksum, ns;
    size_t size;
    bool exited; /* normally: no crash, timeout or limit */
};
