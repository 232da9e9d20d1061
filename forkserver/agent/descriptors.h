/* descriptors.h: the target's file descriptors.
 *
 * A run starts out virtual: opening, reading and closing the input, and writing to /dev/null, only
 * change a table. The first call that needs more makes the kernel agree with the table, and the
 * rest of the run is real. */
#pragma once
#include "forkserver/agent/agent.h"

void descriptors_snapshot(void);
void descriptors_begin_run(void);
void descriptors_reset(void);
/* Put back what all forks share: the offsets, flags and content of the snapshot's open files. */
void descriptors_restore_shared(void);
/* Whether the snapshot has the input open. */
bool descriptors_hold_input(void);

/* Answer `call` without the kernel if that is possible. */
bool descriptors_answer(const struct call *call, long *result);

/* Write the input file and make the kernel's descriptors those of the table. */
void descriptors_realize(void);

/* Tell the table of a real call's result: `fd` is new or replaced (unless it is -errno), or
 * closed. They return `fd`. */
long descriptors_opened(long fd);
long descriptors_closed(long fd);
