/* descriptors.h: the target's file descriptors.
 *
 * A run starts out virtual: what it does with the files of memfiles.h only changes a table. The
 * first call that needs more makes the kernel agree with the table, and the rest of the run is
 * real. */
#pragma once
#include "forkserver/agent/memfiles.h"

/* One descriptor. */
struct slot {
    bool open;
    bool changed;         /* no longer the snapshot's descriptor */
    int flags;            /* as for open() */
    struct memfile *file; /* NULL if only the kernel knows it */
    long offset;
};

void descriptors_snapshot(void);
void descriptors_begin_run(void);
void descriptors_reset(void);
/* The table may have missed some calls, as when threads were ended in the middle of them. */
void descriptors_distrust(void);
/* Put back what all forks share: the offsets, flags and content of the snapshot's open files. */
void descriptors_restore_shared(void);
/* Whether the snapshot has the input open. */
bool descriptors_hold_input(void);

/* The slot of `fd` if calls on it can be answered from its file, or NULL. */
struct slot *descriptors_virtual(int fd);
/* In a virtual run: the lowest free descriptor now stands for `file`. Returns it, or -1. */
int descriptors_open_virtual(struct memfile *file, int flags);
bool descriptors_are_real(void);

/* Write the files and make the kernel's descriptors those of the table. */
void descriptors_realize(void);

/* Tell the table of a real call's result: `fd` is new or replaced (unless it is -errno), or
 * closed. They return `fd`. */
long descriptors_opened(long fd);
long descriptors_closed(long fd);
