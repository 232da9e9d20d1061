/* descriptors.h: the table of the target's file descriptors.
 *
 * A run starts out virtual: what it does with the files of memfiles.h changes only this table.
 * Real descriptors can stand among the virtual ones. The first call that needs the kernel to see
 * the run's files makes it agree with the table, and the rest of the run is real. */
#pragma once
#include "forkserver/agent/files/descriptor.h"

/* Call this before the agent opens any of its own. */
void descriptors_find_high(void);
void descriptors_snapshot(void);
void descriptors_begin_run(void);
void descriptors_reset(void);
/* The table may miss some descriptors. */
void descriptors_distrust(void);
/* A child is about to get them, and may change what they stand for. */
void descriptors_share(void);
/* In a program that the run has started: all are real, and the table has only those to come. */
void descriptors_begin_program(void);
/* In the snapshot process: put back what it shares with a worker that has died. */
void descriptors_clean_up(void);
/* Whether the snapshot has the input open. */
bool descriptors_hold_input(void);

/* NULL if the table has no such descriptor. */
struct descriptor *descriptors_get(int fd);

/* Whether the kernel can take a call with this effect on `fd` while the run stays virtual. */
bool descriptors_stand_alone(int fd, enum effect effect);

bool descriptors_are_real(void);
/* Write the files, and make the kernel's descriptors those of the table. */
void descriptors_make_real(void);

/* In a virtual run: the lowest free descriptor now stands for `file`. Returns it, or NO_ANSWER. */
long descriptors_open_virtual(struct memfile *file, int flags);

/* The kernel has made descriptor `fd`, unless that is -errno. In a virtual run, it is moved to the
 * lowest number that is free in the table. Returns the number that the target is to get. */
long descriptors_add(long fd, struct descriptor descriptor);
/* The same for the two ends of a pipe or a socket pair. */
void descriptors_add_pair(int ends[2], struct descriptor descriptor);

/* The kernel has changed the flags of `fd`. */
void descriptors_note_flags(int fd);

/* close and close_range. */
long descriptors_close(int fd);
call_maker descriptors_close_range;
