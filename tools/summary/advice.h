/* advice.h: what is wrong with a campaign and what to do about it, in words. */
#pragma once
#include "fuzz/store/stats.h"

/* The worst first. */
enum problem {
    PROBLEM_NO_COVERAGE,
    PROBLEM_NO_FINDS,
    PROBLEM_CRASHES,
    PROBLEM_TIMEOUTS,
    PROBLEM_LIMITS,
    PROBLEM_UNSTABLE,
    PROBLEM_LOST_TRACE,
    PROBLEM_SLOW,
    PROBLEM_PLATEAU,
    PROBLEM_UNCONFIRMED,
    PROBLEM_DIFFERING,
    PROBLEM_FORKS,
    PROBLEM_COUNT,
};

/* NULL if the campaign does not have that problem. The caller frees the printable text. */
char *advice_on(enum problem problem, const struct stats *totals);
