/* time_account.h: books each moment of a campaign to one activity. */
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
    ACTIVITY_REFEREE,
    ACTIVITY_REPLACING,
    ACTIVITY_SYNCING,
    ACTIVITY_STATS, /* the screen, and the files that are rewritten */
    ACTIVITY_COUNT,
};

/* Set `since` to clock_ns() and leave the rest zero. */
struct time_account {
    uint64_t since;
    enum activity current;
    uint64_t ns[ACTIVITY_COUNT];
};

/* Book the time so far, and go on with `next`. Returns what went on before. */
static inline enum activity time_account_switch(struct time_account *account, enum activity next)
{
    enum activity before = account->current;
    uint64_t now = clock_ns();
    account->ns[before] += now - account->since;
    account->since = now;
    account->current = next;
    return before;
}

/* Of the time that the current activity has had, `ns` belonged to `other`. */
static inline void time_account_transfer(struct time_account *account, enum activity other,
                                         uint64_t ns)
{
    enum activity current = time_account_switch(account, account->current);
    ns = MIN(ns, account->ns[current]);
    account->ns[current] -= ns;
    account->ns[other] += ns;
}

struct time_scope {
    struct time_account *account;
    enum activity outer;
};

static inline void time_account_leave(const struct time_scope *scope)
{
    time_account_switch(scope->account, scope->outer);
}

/* Book the rest of the enclosing block to `activity`. */
#define TIME_SCOPE(account, activity)                                                              \
    __attribute__((cleanup(time_account_leave), unused))                                           \
    const struct time_scope time_scope = {(account), time_account_switch((account), (activity))}
