/* delivery.h: from a signal that the agent caught to the target's handler, and back.
 *
 * A handler must see the target between two of its own instructions. A signal that comes anywhere
 * else, in the agent or in the middle of a translated instruction, is kept pending while the
 * thread is stepped to the next such place. */
#pragma once
#include <signal.h>

#include "forkserver/common/channel.h"

/* The kernel's struct ucontext. */
struct context {
    uint64_t flags, link;
    stack_t stack;
    struct registers registers;
    uint64_t fault[5];
    void *vectors;
    uint64_t reserved[8];
    uint64_t mask;
};

/* Deliver a signal that the agent has caught, or keep it pending. */
void delivery_catch(int number, siginfo_t *info, struct context *context);

/* rt_sigreturn: load `registers` and the rest from the frame on the target's stack. */
void delivery_return(struct registers *registers);

/* End the run now if the pending signal will end it anyway. */
void delivery_check_fatal(void);

/* The thread, which has handled a fault, makes `call` with this stack pointer. Forget the fault if
 * that shows that it has left the handler. */
void delivery_follow_handler(const struct call *call, uint64_t rsp);

/* The thread is about to end the process, with this stack pointer. If it does so from the handler
 * of a fault or of abort(), end the run now as a crash. */
void delivery_check_exit(uint64_t rsp);
