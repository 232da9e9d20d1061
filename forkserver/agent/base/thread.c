#include "forkserver/agent/base/thread.h"

struct thread thread_first PLACED(thread);
static bool locked_now;

bool thread_lock(void)
{
    if (!agent.spawned)
        return false;
    while (!LOAD(agent.replacement)) {
        if (!__atomic_exchange_n(&locked_now, true, __ATOMIC_ACQUIRE))
            return true;
        sys(SYS_sched_yield);
    }
    return false;
}

void thread_unlock(bool locked)
{
    if (locked)
        STORE(locked_now, false);
}

bool thread_is_later(void)
{
    return thread_self() != &thread_first;
}
