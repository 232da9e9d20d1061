/* figures.h: gathers a campaign's figures from its parts, which it only reads. */
#pragma once
#include "fuzz/intake/queue.h"
#include "fuzz/run/odometer.h"
#include "fuzz/run/reset_guard.h"
#include "fuzz/run/timeouts.h"
#include "fuzz/run/tracing.h"

/* Set the fields above the gap, which are borrowed, and call figures_start(). */
struct figures {
    struct stats *stats;
    const struct stats *before; /* as the last session left them */
    const struct odometer *odometer;
    const struct time_account *account;
    const struct output *output;
    const struct queue *queue;
    const struct triage *triage;
    const struct tracing *tracing;
    const struct reset_guard *reset_guard;
    const struct timeouts *timeouts;

    uint64_t started_ns;
    uint64_t rate_ns, rate_execs; /* when the present speed was last worked out */
};

/* The figures with which a session of the instance `name` begins. */
struct stats figures_carry_over(const struct stats *before, const char *name, const char *program);

/* Fuzzing begins. */
void figures_start(struct figures *figures, uint64_t now);
void figures_refresh(struct figures *figures, uint64_t now);
