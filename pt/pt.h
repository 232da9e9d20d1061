/* pt.h: the Intel PT tracer. The target runs its own code, and its edges come from packets. */
#pragma once
#include "forkserver/tracer.h"
#include "pt/source.h"

struct pt_stats {
    uint64_t bytes;       /* of trace */
    uint64_t runs;        /* a repeat being one more; and those: */
    uint64_t lossy;       /* with any of the next five */
    uint64_t overflowed;  /* the CPU dropped packets */
    uint64_t truncated;   /* the buffer was full */
    uint64_t undecodable; /* the packets did not fit the code */
    uint64_t empty;       /* there were none */
    uint64_t rewritable;  /* traced code could change without our knowing */
    uint64_t unreadable;  /* that passed through code which cannot be read */
    uint64_t by_libipt;   /* that needed the slow decoder */
    size_t buffer_size;
    uint64_t wrapped_reads; /* of a buffer that packets had gone round */
    unsigned filters;       /* address ranges in force */
};

/* Takes over `source`. */
struct tracer *pt_tracer(struct program *program, struct source *source);

struct pt_stats pt_stats(const struct tracer *tracer);

/* Give the next run a new buffer: of `size` bytes, a power of two, or as far as the limits allow.
 */
void pt_resize_buffer(struct tracer *tracer, size_t size);
