/* outcome.h: how one run of the target ended. Freestanding. */
#pragma once
#include "util/base.h"

#define INPUT_LIMIT (64 * MIB)

/* The exit code of a Rust program whose main thread panics. */
#define RUST_PANIC_EXIT 101

enum outcome {
    OUTCOME_EXIT,  /* the status is the exit code */
    OUTCOME_CRASH, /* the status is the signal, or 0 for an exit code that counts as a crash */
    OUTCOME_TIMEOUT,
    OUTCOME_LIMIT, /* stopped for using too much; the status is an enum limit */
    OUTCOME_COUNT,
};

/* The exit code of a call in which a harness has asked that its input not be kept. */
#define STATUS_REJECTED 249

enum limit {
    LIMIT_MEMORY,
    LIMIT_DISK,
    LIMIT_PROCESSES,
};

/* Where a run faulted; all zero if that is not known. Comparable within one process only. */
struct fault_site {
    uint64_t instruction; /* 1 for every jump to a bad address */
    uint64_t stack;
};

struct run_result {
    enum outcome outcome;
    int status;
    uint64_t ns;            /* the target's own time, less translation */
    uint64_t checksum;      /* of its edges and their count classes */
    bool novel;             /* against executor_seen() for this outcome */
    bool idle;              /* it was ended because it could only wait; see `lingers` in target.h */
    bool lossy;             /* its counts may be too low, so its checksum proves no difference */
    uint16_t earlier_calls; /* in its streak: those since the last reset */
    struct fault_site site;
    uint64_t output_hash; /* if it was asked for; see output_hash.h */
    uint64_t slept_ns;    /* besides `ns`, in waits that took no real time */
};

static inline bool run_paths_differ(const struct run_result *a, const struct run_result *b)
{
    return a->checksum != b->checksum && !a->lossy && !b->lossy;
}
