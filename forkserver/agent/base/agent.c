#include "forkserver/agent/base/agent.h"

struct agent agent;

void agent_note_lasting(const struct call *call)
{
    if (agent.is_borrowed)
        return;
    if (!agent.replacement)
        REPORTS->lasting_call = (int)call->number;
    agent_replace_worker(REPLACE_SYSCALL);
}

static bool changed_nothing(const struct call *call, long result)
{
    enum effect effect = syscall_effect(call);
    if (result == SYSCALL_RESTART || result == -ENOSYS)
        return true;
    if (effect == EFFECT_UNKNOWN || effect == EFFECT_LASTS_ANYWAY)
        return false;
    bool stopped_halfway = result == -EFAULT || result == -EINTR || result == -EINPROGRESS;
    return result < 0 && !stopped_halfway;
}

long agent_forward_lasting(const struct call *call)
{
    long result = agent_forward(call);
    if (!changed_nothing(call, result))
        agent_note_lasting(call);
    return result;
}

void agent_continue(struct registers *registers)
{
    agent_resume(registers, agent.runtime ? agent.runtime->address(registers) : registers->rip);
}
