/* landlock_calls.h: the system calls that get around Landlock, for a target without namespaces. */
#pragma once
#include "forkserver/sandbox/plan.h"

/* Filter those of the calling process. A few of them then wait for an answer on `*listener`, unless
 * that is -1. */
int landlock_calls_restrict(const struct plan *plan, int *listener, struct error *error);

/* Answer one, in the parent of the target. It is for a temporary file without a name or, where
 * Landlock is too old to restrict them, for sending a signal. */
void landlock_calls_answer(int listener, int store);
