/* landlock.h: confinement that needs no namespaces. Landlock keeps writes inside the scratch
 * directory, and a seccomp filter covers what Landlock does not. */
#pragma once
#include "forkserver/keeper/plan.h"

/* Confine the calling process. Where Landlock is too old to restrict signals, each one needs the
 * keeper's approval: a descriptor on which to give it is sent to `plan->approvals`. */
int landlock_confine(const struct plan *plan, struct error *error);

/* In the keeper: take one request from that descriptor, and allow it if the signal is for one of
 * our descendants. */
void landlock_judge_signal(int requests);
