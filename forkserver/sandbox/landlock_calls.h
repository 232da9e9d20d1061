/* landlock_calls.h: the system calls that get around Landlock, for a target without namespaces. */
#pragma once
#include "forkserver/sandbox/path_calls.h"

/* Filter those of the calling process. Some of them then wait for an answer on `*listener`, unless
 * that is -1. */
int landlock_calls_restrict(const struct plan *plan, int *listener, struct error *error);

/* Answer one, in the parent of the target. It names a file, sets the action for SIGCHLD or, where
 * Landlock is too old to restrict them, sends a signal. */
void landlock_calls_answer(int listener, struct path_calls *paths);
