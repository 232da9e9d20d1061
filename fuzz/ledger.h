/* ledger.h: books each moment of a campaign to one activity. */
#pragma once
#include "util/clock.h"

enum activity {
    ACTIVITY_FUZZING,     /* choosing seeds, making mutants and running them */
    ACTIVITY_CALIBRATION, /* running seeds and finds again, measuring and saving them */
    ACTIVITY_TRIMMING,
    ACTIVITY_SOLVING,
    ACTIVITY_TIMEOUTS,
    ACTIVITY_CRASHES,
    ACTIVITY_HEAP_CHECK,
    ACTIVITY_RESET_CHECK,
    ACTIVITY_REPLACING,
    ACTIVITY_SYNCING,
    ACTIVITY_STATS, /* the screen, and the files that are rewritten */
    ACTIVITY_COUNT,
};

/* Set `since` to clock_ns() and leave the rest zero. */
struct ledger {
    uint64_t since;
    enum activity current;
    uint64_t ns[ACTIVITY_COUNT];
};

/* Book the time so far, and go on with `next`. Returns what went on before. */
static inline enum activity ledger_switch(struct ledger *ledger, enum activity next)
{
    enum activity before = ledger->current;
    uint64_t now = clock_ns();
    ledger->ns[before] += now - ledger->since;
    ledger->since = now;
    ledger->current = next;
    return before;
}

/* Of the time that the current activity has had, `ns` belonged to `other`. */
static inline void ledger_transfer(struct ledger *ledger, enum activity other, uint64_t ns)
{
    enum activity current = ledger_switch(ledger, ledger->current);
    ns = MIN(ns, ledger->ns[current]);
    ledger->ns[current] -= ns;
    ledger->ns[other] += ns;
}

struct ledger_scope {
    struct ledger *ledger;
    enum activity outer;
};

static inline void ledger_leave(const struct ledger_scope *scope)
{
    ledger_switch(scope->ledger, scope->outer);
}

/* Book the rest of the enclosing block to `activity`. */
#define LEDGER_SCOPE(ledger, activity)                                                             \
    __attribute__((cleanup(ledger_leave), unused))                                                 \
    const struct ledger_scope ledger_scope = {(ledger), ledger_switch((ledger), (activity))}
