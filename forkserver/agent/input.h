/* input.h: the input file. Its bytes come from the channel, and reach the real file only when
 * the target does something that the agent cannot answer itself. */
#pragma once
#include "forkserver/agent/agent.h"

/* Returns 0 or -errno. */
long input_snapshot(void);

/* The content for the next run. */
void input_set(struct bytes content);
struct bytes input_content(void);

/* Whether the target's string at `address` is the file's path, spelled as we spelled it. */
bool input_named(long address);
/* Whether `status` describes the file. */
bool input_is(const struct stat *status);
/* stat: fill the target's buffer. */
long input_stat(long address);

/* Put the content in the real file. */
void input_write(void);

/* Create the file anew if a run has removed, renamed or otherwise spoiled it. With `keep_inode`,
 * for a file that the snapshot has open, only its mode is put back. */
void input_repair(bool keep_inode);
