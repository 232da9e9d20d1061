/* input.h: the real input file, which a virtual run (descriptors.h) does without. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Returns 0 or -errno. */
long input_snapshot(void);
/* In a program that the run has started: only learn enough for input_is(). */
void input_look(void);

/* What the file was like when it was created. */
const struct stat *input_status(void);
/* A descriptor of it, open for reading and writing. */
int input_descriptor(void);
/* Whether `status` describes the file. */
bool input_is(const struct stat *status);

void input_write(struct bytes content);
/* A program that has seen input_status() must not think that the file changed under it. */
void input_restore_times(void);

/* Create the file anew if a run has removed, renamed or otherwise spoiled it. With `keep_inode`,
 * for a file that the snapshot has open, only its mode is put back. */
void input_repair(bool keep_inode);
