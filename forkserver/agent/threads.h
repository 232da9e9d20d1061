/* threads.h: the agent's state for each thread, and the calls that start and end threads and
 * processes. */
#pragma once
#include <signal.h>

#include "forkserver/agent/agent.h"

#define SIGNAL_COUNT 64

/* The kernel's struct sigaction. */
struct action {
    uint64_t handler, flags, restorer, mask;
};

struct actions {
    struct action of[SIGNAL_COUNT + 1];
};

struct thread {
    /* Laid out as abi.h says. */
    struct thread *self;
    uint64_t stack; /* the top of the agent's stack */
    uint64_t rsp, resume;
    int pending; /* a signal that was caught and not yet delivered */
    int tid;
    uint64_t runtime[4];

    /* The target's view of its signals. */
    struct actions *actions;
    uint64_t mask;
    stack_t altstack;
    uint64_t real_mask;
    uint64_t held;         /* signals that the target blocks, but the agent cannot */
    bool pending_unmasked; /* it came while sigsuspend or the like had lifted the mask */
    siginfo_t pending_info;

    struct thread *next;
    bool in_use;
    struct registers start;
    struct actions own_actions;
    /* The agent's stack, with the stack of its signal handlers below it. */
    _Alignas(64) uint8_t signal_stack[96 * KIB], agent_stack[32 * KIB];
};
_Static_assert(offsetof(struct thread, pending) == THREAD_PENDING, "see abi.h");
_Static_assert(offsetof(struct thread, runtime) == THREAD_RUNTIME, "see abi.h");

static inline struct thread *threads_self(void)
{
    struct thread *self;
    __asm__("mov %%gs:0, %0" : "=r"(self));
    return self;
}

/* Give the original its thread state. */
void threads_snapshot(void);

/* Prepare a task that has just been created. Returns 0, or -errno if its calls cannot trap. */
long threads_adopt(void);

/* clone, fork or vfork; `registers` are the caller's, and in a new process become the child's. */
long threads_clone(const struct call *call, struct registers *registers);

/* One thread at a time may change what the reset has to undo of mappings and threads. Returns
 * whether the lock was needed, for threads_unlock(). */
bool threads_lock(void);
void threads_unlock(bool locked);

/* Whether the caller is a thread that the run has started. Its own state ends with it. */
bool threads_is_later(void);

/* At the end of a run: end the other threads, so that the worker can be reset. Returns false if
 * the whole process has to end instead. */
bool threads_end_others(void);
/* In a signal handler: end this thread if the signal comes from there. */
void threads_end_if_asked(void);

/* End the calling thread alone. */
_Noreturn void threads_exit(int status);

/* Leave whatever the agent is doing and call `function`, which never returns. */
_Noreturn void threads_switch(void (*function)(void));
