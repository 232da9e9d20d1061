/* turns.h: starts, ends and switches the target's threads (base/turn.h). */
#pragma once
#include "forkserver/agent/base/thread.h"

/* Each thread of the snapshot, while it is still a kernel thread: save what only it can see. It is
 * number `index` of the orders' threads, and has the signal mask `mask`. Returns 0 or -errno. */
long turns_capture(size_t index, uint64_t mask);
/* In the snapshot process, once all of them have. `prepare` is given each that is in a system call,
 * other than the one at the snapshot point. */
void turns_snapshot(void (*prepare)(struct turn *turn));

/* Bring back the snapshot's threads, and load `registers` and the rest for the one that came to the
 * snapshot point. */
void turns_reset(struct registers *registers);

/* In a program that has just been started: it has one thread. Returns 0 or -errno. */
long turns_begin_program(void);
/* In a new process: only the current thread goes on, as its first. */
void turns_keep_current(void);

/* Make `turn` a living thread with no state of its own. */
void turns_clear(struct turn *turn);

/* A clone call that makes a thread, which begins with `registers` once it gets a turn. */
long turns_create(const struct call *call, const struct registers *registers);
/* End the current thread, which is not the last. Another has to be given the turn. */
void turns_end_current(void);

/* Give `next` the turn. `registers` are the current thread's, and become those of `next`. */
void turns_switch(struct turn *next, struct registers *registers);

/* The result of a call about the calling thread that the kernel must not see, or NO_ANSWER. */
long turns_answer(const struct call *call);
