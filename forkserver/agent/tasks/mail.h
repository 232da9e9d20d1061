/* mail.h: which of the target's threads gets a signal. The kernel knows only one. */
#pragma once
#include "forkserver/agent/base/thread.h"

/* The result of a call that sends a signal to one of this process's threads, or asks which are
 * pending; or NO_ANSWER if the kernel can take it. Its ids are the target's. */
long mail_answer(const struct call *call);

/* kill or rt_sigqueueinfo, with real ids. */
call_maker mail_send;

/* The current thread's call may have raised `number`. If it blocks that, no other may get it. */
void mail_keep_own(int number);

/* A timer sends `number` to thread `tid` alone. */
void mail_address(int number, int tid);

/* The signals that the kernel holds for this process. */
uint64_t mail_waiting(void);
/* Whether one of those, or one of its own, is for `turn`, which waits. */
bool mail_ends_wait(const struct turn *turn, uint64_t waiting);

/* Have the current thread take a signal that `mask` lets through. That becomes the pending one,
 * unless it is ignored. */
void mail_take_under(uint64_t mask);
/* Make an rt_sigtimedwait call without waiting. */
call_maker mail_take_wanted;
