/* agent.h: what all parts of the agent share. The agent is the code that lives inside the target.
 *
 * The snapshot process forks workers (server.c), and a worker runs input after input (worker.c).
 * Each system call of the target comes to syscalls.c, and goes on to the part that owns the state
 * which the call may change. Each such part has a `snapshot` function, run once in the snapshot
 * process, and a `reset` function, run between inputs.
 *
 * The agent's own data is not part of the snapshot. Being a process-wide singleton, it is the
 * one place in the project with mutable globals. */
#pragma once
#include "forkserver/agent/base/runtime.h"
#include "forkserver/agent/base/sys.h"

#define ORDERS  ((const struct orders *)CHANNEL_ADDRESS(orders))
#define REPORTS ((struct reports *)CHANNEL_ADDRESS(reports))
#define FAMILY  (&REPORTS->family)

struct agent {
    int shown_pid; /* the snapshot process's, which the target goes on seeing */
    int worker;    /* the pid that it has */
    int parent;    /* of the snapshot process */
    enum replacement replacement;
    bool spawned;                  /* this run has more processes than the worker, or has had */
    bool lends_memory;             /* to a child that runs beside this process */
    bool is_borrowed;              /* by a child of vfork, whose calls do not last for us */
    bool child;                    /* this process was forked by the target */
    int program;                   /* 0, or if this process has called execve: its file, open */
    bool retain;                   /* memory that the run gives back may stay mapped */
    const struct runtime *runtime; /* NULL if the target runs its own code */
    const uint8_t *inputs;
    uint8_t *journal;
    uint64_t guard; /* CHANNEL_GUARD */
};
extern struct agent agent;

static inline bool agent_holds_code(uint64_t address)
{
    return address - AGENT_BASE < AGENT_CODE_SIZE;
}

/* The system call that a thread with `registers` makes. */
static inline struct call agent_call_of(const struct registers *registers)
{
    return (struct call){(int)registers->rax,
                         {(long)registers->rdi, (long)registers->rsi, (long)registers->rdx,
                          (long)registers->r10, (long)registers->r8, (long)registers->r9}};
}

/* The current run still ends correctly, but this worker will run no other. */
static inline void agent_replace_worker(enum replacement why)
{
    if (!agent.replacement)
        agent.replacement = why;
}

/* The same, because of what `call` did. */
void agent_note_lasting(const struct call *call);

/* Make the call for real. Gives SYSCALL_RESTART if a signal must be delivered first. */
call_maker agent_forward;
/* The same for a call that cannot be undone. It costs the worker unless it changed nothing. */
call_maker agent_forward_lasting;

/* Load `registers`, which are used up, and jump to `address`. */
_Noreturn void agent_resume(struct registers *registers, uint64_t address);
/* Go on with the target at registers->rip, natively or translated. */
_Noreturn void agent_continue(struct registers *registers);
