/* agent.h: the code that lives inside the target.
 *
 * The original process stays at the snapshot point and forks workers (server.c). A worker runs
 * input after input (worker.c). Each system call of the target comes to syscalls.c, and goes on
 * to the part that owns the state which the call may change. Each such part has a `snapshot`
 * function, run once in the original, and a `reset` function, run between inputs.
 *
 * The agent's own data is not part of the snapshot. Being a process-wide singleton, it is the
 * one place in the project with mutable globals. */
#pragma once
#include "forkserver/agent/sys.h"
#include "forkserver/common/channel.h"

#define ORDERS  ((const struct orders *)CHANNEL_ADDRESS(orders))
#define REPORTS ((struct reports *)CHANNEL_ADDRESS(reports))

struct agent {
    int original; /* the pid that the target sees */
    int worker;   /* the pid that it has */
    int parent;   /* of the original */
    enum doom doom;
    bool spawned;     /* this run has started a thread or a process */
    bool had_threads; /* some run of this worker has */
    bool child;       /* this process was forked by the target */
    bool retain;      /* memory that the run gives back may stay mapped */
    const uint8_t *inputs;
    uint8_t *journal;
    uint64_t guard; /* CHANNEL_GUARD */
};
extern struct agent agent;

/* The current run still ends correctly, but this worker will run no other. */
static inline void agent_doom(enum doom why)
{
    if (!agent.doom)
        agent.doom = why;
}

/* Make the call for real. Gives SYSCALL_RESTART if a signal must be delivered first. */
call_maker agent_forward;

/* Load `registers`, which are used up, and jump to `address`. */
_Noreturn void agent_resume(struct registers *registers, uint64_t address);
/* Go on with the target at registers->rip, natively or translated. */
_Noreturn void agent_continue(struct registers *registers);

/* Carry out the system call that `registers` describe. Their rip is just after the instruction,
 * and on return is where the target goes on. The vector registers are the target's. */
void syscalls_handle(struct registers *registers);
/* Undo the calls that syscalls.c keeps track of itself. */
void syscalls_reset(void);
