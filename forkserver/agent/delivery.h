/* delivery.h: from a signal that the agent caught to the target's handler, and back.
 *
 * A handler must see the target between two of its own instructions. A signal that comes anywhere
 * else, in the agent or in the middle of a translated instruction, is kept pending while the
 * thread is stepped to the next such place. */
#pragma once
#include <signal.h>

#include "forkserver/common/channel.h"

#define ALTSTACK_AUTODISARM INT32_MIN

/* The agent's handler for every signal. */
void delivery_catch(int number, siginfo_t *info, void *context);

/* rt_sigreturn: load `registers` and the rest from the frame on the target's stack. */
void delivery_return(struct registers *registers);

/* End the run now if the pending signal will end it anyway. */
void delivery_check_fatal(void);
