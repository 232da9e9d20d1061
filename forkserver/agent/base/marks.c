#include "forkserver/agent/base/marks.h"

#include "forkserver/agent/base/agent.h"

void marks_return_through(uint64_t instruction, uint64_t mark);

void marks_leave(uint32_t job)
{
    if (!ORDERS->marking_return)
        return;
    uint64_t mark = AGENT_MARKS + job % AGENT_MARK_COUNT;
    if (agent.runtime)
        agent.runtime->mark(ORDERS->marking_return, mark);
    else
        marks_return_through(ORDERS->marking_return, mark);
}
