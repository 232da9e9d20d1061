/* threads.h: the calls that start and end threads and processes. */
#pragma once
#include "forkserver/agent/base/thread.h"

/* Give the snapshot process its thread state. */
void threads_snapshot(void);

/* Prepare a task that has just been created. Returns 0, or -errno if its calls cannot trap. */
long threads_adopt(void);

/* Start a thread or a process, or end the calling thread alone. `registers` are the caller's, and
 * in a new process become the child's. */
long threads_change(const struct call *call, struct registers *registers);

/* At the end of a run: end the other threads, so that the worker can be reset. Returns false if
 * the whole process has to end instead. */
bool threads_end_others(void);
/* In a signal handler: end this thread if the signal comes from there. */
void threads_end_if_asked(void);

/* wait4 or waitid. A program that a child has started runs without the agent, so this is where its
 * crash is seen. */
call_maker threads_await_child;

/* Whether every thread and child that the run has started is gone again. */
bool threads_are_gone(void);
