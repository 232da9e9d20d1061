/* soft.h: the software tracer, a dynamic translator. Each tracer serves one executor, and is
 * released by its own destroy function after that executor is closed. */
#pragma once
#include "forkserver/tracer.h"
#include "props/branch.h"
#include "props/comparison.h"
#include "soft/fill_protocol.h"
#include "soft/suspect.h"

/* Counts edges. */
struct tracer *soft_edge_tracer(struct program *program);

/* Logs the comparisons in traced modules, and finds no edges. */
struct tracer *soft_comparison_tracer(struct program *program);

/* What the last executor_run() compared: the first 64 passes of each site, or up to 255 while it
 * compares words. Every record's kind and size are sound. Valid until the next run. */
struct comparisons soft_comparisons(struct tracer *tracer);

/* Fills new memory (fill_protocol.h) by `orders`, which are borrowed, and finds no edges. */
struct tracer *soft_fill_tracer(struct program *program, const struct fill_orders *orders);
/* Call this after a change of those orders. */
void soft_fills_order(struct tracer *tracer);

/* What the last executor_run() has left, as far as the target has not overwritten it. */
struct soft_filled {
    struct fill_counts counts;
    const struct fill_block *blocks; /* FILL_BLOCKS slots, valid until the next run */
    uint16_t run;                    /* which those have that are in use */
};
struct soft_filled soft_filled(struct tracer *tracer);

/* Receives a run's control flow in order, some records at a time. Threads and children are
 * merged into one stream, with BRANCH_INTERRUPT and BRANCH_RESUME at each switch. A run starts
 * with BRANCH_RESUME and ends with BRANCH_SYSCALL or BRANCH_INTERRUPT. */
typedef void soft_branch_sink(void *context, const struct branch *branches, size_t count);

/* Logs every branch in all code, and finds no edges. The sink is called from the tracer's serve,
 * and for the last time in a run from its collect. */
struct tracer *soft_branch_tracer(struct program *program, soft_branch_sink *sink, void *context);

/* Checks accesses to memory, and finds no edges. The target needs ALLOCATOR_SHADOW. */
struct tracer *soft_check_tracer(struct program *program, check_set checks);

/* What the runs since the last call have shown. Valid until the next run. */
struct suspects soft_take_suspects(struct tracer *tracer);
