/* pages.h: puts back the pages that a worker has written.
 *
 * A worker shares each page with the snapshot process until it writes there, and /proc/self/pagemap
 * tells the two apart. A written page stays the worker's own, so the set only grows, and only with
 * a page fault. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Keep a copy of the writable memory, or have every worker replaced if there is too much of it. */
void pages_snapshot(void);

/* Restore the snapshot's written pages, and zero those in `ranges`. Say `changed` if the ranges
 * are not those of the last call. */
void pages_restore(const struct range *ranges, size_t count, bool changed);

/* Zero the pages of `range` that are in use. */
void pages_zero(struct range range);

/* The faults of this worker so far, and a way to say that some wrote no page. */
long pages_faults(void);
void pages_discount(long faults);
/* The CPU time that this worker had used when its faults were last counted. */
uint64_t pages_cpu_ns(void);
