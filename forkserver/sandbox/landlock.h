/* landlock.h: confinement that needs no namespaces. Landlock keeps writes inside the scratch
 * directory, and a seccomp filter covers what Landlock does not. */
#pragma once
#include "forkserver/sandbox/plan.h"

/* Confine the calling process. A few of its system calls then wait for the keeper: a descriptor on
 * which to answer them is sent to `plan->approvals`. */
int landlock_confine(const struct plan *plan, struct error *error);

/* In the keeper: answer one request from that descriptor. It is for a temporary file without a
 * name or, where Landlock is too old to restrict them, for sending a signal. */
void landlock_serve(int requests, int store);
