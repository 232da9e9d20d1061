/* pt.h: the Intel PT tracer. The target runs its own code, and its edges come from packets. */
#pragma once
#include "forkserver/tracer.h"
#include "pt/source.h"

struct pt_stats {
    uint64_t bytes; /* of trace */
    /* Runs, a repeat being one more: */
    uint64_t lossy;       /* with any of the next three */
    uint64_t overflowed;  /* the CPU dropped packets */
    uint64_t truncated;   /* the buffer was full */
    uint64_t undecodable; /* the packets did not fit the code */
    size_t buffer_size;
    unsigned filters; /* address ranges in force */
};

/* Takes over `source`. */
struct tracer *pt_tracer(struct program *program, struct source *source);

struct pt_stats pt_stats(const struct tracer *tracer);
