/* program.c: the agent's start in a process that has called execve (programs/exec.h). It joins the
 * run that is going on, and is never reset. */
#include <linux/prctl.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/link.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/programs/loader.h"
#include "forkserver/agent/programs/stub.h"
#include "forkserver/agent/tasks/alarms.h"
#include "forkserver/agent/tasks/family.h"
#include "forkserver/agent/tasks/ticker.h"
#include "forkserver/agent/tasks/turns.h"
#include "forkserver/agent/traps.h"

#define CANNOT_RUN 127 /* the status with which a program's own loader gives up */

/* `stack` is as the kernel has left it. */
_Noreturn void program_main(uint64_t *stack, const struct runtime *runtime);

static struct handover handover;

static long require(long result)
{
    return result >= 0 ? result : sys(SYS_exit_group, CANNOT_RUN);
}

static void join_run(const struct runtime *runtime)
{
    require(link_map(stub_channel(), sys_map_shared));
    agent.runtime = ORDERS->translated ? runtime : NULL;
    agent.spawned = true;
    agent.replacement = REPLACE_SPAWNED;
    agent.shown_pid = FAMILY->shown_pid;
    agent.parent = FAMILY->parent;
    agent.worker = FAMILY->members[0].pid;
    require(turns_begin_program());
    require(thread_adopt());
    family_rejoin();
    require(thread_self()->member ? 0 : -ESRCH);
    handover = thread_self()->member->handover;
    agent.child = handover.is_child;
    agent.program = handover.program;
}

static void take_name(const char *path)
{
    const char *name = path;
    while (*path)
        if (*path++ == '/')
            name = path;
    sys(SYS_prctl, PR_SET_NAME, name);
}

void program_main(uint64_t *stack, const struct runtime *runtime)
{
    thread_first.actions = &thread_first.own_actions;
    thread_install(&thread_first);
    join_run(runtime);
    signals_begin_program(traps_catch, handover.mask, handover.ignored);
    files_begin_program();
    alarms_adopt(ALARM_INTERVAL, 0);
    take_name(handover.name);
    if (agent.runtime) {
        require(agent.runtime->start(stub_channel()));
        agent.runtime->begin_run();
    }
    long entry = require(loader_load(&handover, stack));
    sys(SYS_fcntl, handover.program, F_SETFD, FD_CLOEXEC);
    sys(SYS_close, handover.interpreter);

    ticker_begin_turn();
    chance_begin_program();
    signals_apply_mask();
    agent_continue(&(struct registers){.rsp = (uint64_t)stack, .rip = (uint64_t)entry});
}
