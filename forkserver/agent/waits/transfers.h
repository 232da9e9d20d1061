/* transfers.h: reads and writes that the kernel would only end once all their bytes are through.
 * They are made in parts, so that the thread at the other end gets its turns. */
#pragma once
#include "forkserver/agent/base/thread.h"

/* Whether the waiting call is a write, or a read with MSG_WAITALL. */
bool transfers_go_in_parts(const struct waiting *waiting);

/* Get on with it as far as can be. Gives its result, or SYSCALL_WAITS. */
long transfers_attempt(struct waiting *waiting, call_maker *make);

/* The time limit that the call's socket has for it, or 0. */
uint64_t transfers_time_limit(const struct waiting *waiting);
