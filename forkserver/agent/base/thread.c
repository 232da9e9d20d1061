#include "forkserver/agent/base/thread.h"

#include <asm/prctl.h>
#include <linux/prctl.h>

struct thread thread_first PLACED(thread);

void thread_install(struct thread *thread)
{
    thread->self = thread;
    thread->stack = (uint64_t)thread->agent_stack + sizeof thread->agent_stack;
    sys(SYS_arch_prctl, ARCH_SET_GS, thread);
    stack_t stack = {.ss_sp = thread->signal_stack, .ss_size = sizeof thread->signal_stack};
    sys(SYS_sigaltstack, &stack, 0);
}

long thread_adopt(void)
{
    thread_self()->pid = (int)sys(SYS_getpid);
    if (agent.runtime)
        return 0;
    return sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, AGENT_BASE,
               AGENT_CODE_SIZE, 0);
}

struct turn *thread_find_turn(int tid)
{
    each_turn (turn, thread_turns())
        if (tid && turn->tid == tid)
            return turn;
    return NULL;
}
