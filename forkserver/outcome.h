/* outcome.h: how one run of the target ended. Freestanding. */
#pragma once
#include "util/base.h"

#define INPUT_LIMIT (64 * MIB)

enum outcome {
    OUTCOME_EXIT,  /* the status is the exit code */
    OUTCOME_CRASH, /* the status is the signal, or 0 for an exit code that counts as a crash */
    OUTCOME_TIMEOUT,
    OUTCOME_LIMIT, /* stopped for using too much; the status is an enum limit */
    OUTCOME_COUNT,
};

enum limit {
    LIMIT_MEMORY,
    LIMIT_DISK,
    LIMIT_PROCESSES,
};

struct run_result {
    enum outcome outcome;
    int status;
    uint64_t ns;       /* the target's own time, less translation */
    uint64_t checksum; /* of its edges and their count classes */
    bool novel;        /* against executor_seen() for this outcome */
};
