/* ticker.h: takes the turn from a thread that would otherwise keep it.
 *
 * Translated code counts its loops, so that its turns end at the same places in every run. Native
 * code, and a call that blocks in the kernel, need a timer. Its ticks come as a fault's signal,
 * which is never blocked, and which the kernel raises again if a tick should hide it. */
#pragma once
#include "forkserver/agent/base/thread.h"

#define TICKER_SIGNAL SIGBUS
#define TICK_NS       2000000
#define TURN_CALLS    256

/* In a process that has been forked, and so has no timers. */
void ticker_begin_process(void);

/* The process has several threads from now on. */
void ticker_share_processor(void);
void ticker_begin_turn(void);

/* The thread has made a system call. Returns whether that was the last of its turn. */
bool ticker_count_call(void);

/* Whether a signal is a tick. */
bool ticker_is_tick(const siginfo_t *info);
/* At a tick: whether native code has had the same turn since the last. */
bool ticker_ends_turn(void);

/* Have ticks interrupt the calls that block, or no longer. */
void ticker_set_interrupting(bool on);
