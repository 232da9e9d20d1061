/* files.h: the calls on files and descriptors, and their undoing. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Returns 0 or -errno. */
long files_snapshot(void);
/* In a program that the run has started. */
void files_begin_program(void);
void files_begin_worker(void);
/* The run finds `content` in the input file. */
void files_begin_run(struct bytes content);
void files_reset(void);
/* In the snapshot process: undo what a worker that has died left behind. */
void files_clean_up(void);

/* The result of a call that needs no kernel, or NO_ANSWER. */
long files_answer(const struct call *call, const struct syscall_row *row);

/* Make a call that may involve files or descriptors, or that cannot be undone. */
call_maker files_forward;
