/* odometer.h: how far a campaign has got, over all its sessions. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/store/origin.h"
#include "util/clock.h"

struct odometer {
    uint64_t earlier_ms, earlier_executions; /* of the sessions before this one */
    uint64_t opened_ns;
    struct executor *executor; /* borrowed */
    uint64_t solver_runs;      /* on the solver's own executor */
};

static inline uint64_t odometer_executions(const struct odometer *odometer)
{
    return odometer->earlier_executions + executor_status(odometer->executor).runs +
           odometer->solver_runs;
}

static inline uint64_t odometer_ms(const struct odometer *odometer)
{
    return odometer->earlier_ms + (clock_ns() - odometer->opened_ns) / NS_PER_MS;
}

/* The origin of an input that `operation` has just made from the queue entry `parent`. */
static inline struct origin odometer_origin(const struct odometer *odometer, const char *operation,
                                            uint32_t parent)
{
    struct origin origin = origin_make(ORIGIN_MUTANT, operation, parent);
    origin.ms = odometer_ms(odometer);
    origin.executions = odometer_executions(odometer);
    origin.chance = executor_chance(odometer->executor);
    return origin;
}
