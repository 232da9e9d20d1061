/* thread.h: the agent's state for each thread. */
#pragma once
#include <signal.h>

#include "forkserver/agent/base/agent.h"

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

    /* The fault, or abort(), whose handler the thread may still be in. */
    struct handled_fault {
        int signal;     /* 0 if there is none */
        uint64_t frame; /* the address of its signal frame */
        stack_t stack;  /* the alternate stack, if the frame is on that */
        uint64_t mask;  /* of signals, before the handler */
        struct registers registers;
        struct fault_site site;
    } fault;

    struct thread *next;
    bool in_use;
    bool own_descriptors; /* it shares the worker's memory, but not its descriptors */
    struct registers start;
    struct actions own_actions;
    /* The agent's stack, with the stack of its signal handlers below it. */
    _Alignas(64) uint8_t signal_stack[96 * KIB], agent_stack[32 * KIB];
};
_Static_assert(offsetof(struct thread, pending) == THREAD_PENDING, "see abi.h");
_Static_assert(offsetof(struct thread, runtime) == THREAD_RUNTIME, "see abi.h");

static inline struct thread *thread_self(void)
{
    struct thread *self;
    __asm__("mov %%gs:0, %0" : "=r"(self));
    return self;
}

/* The worker's first thread, which heads the list of all. */
extern struct thread thread_first;

/* One thread at a time may change what the reset has to undo of mappings and threads. Returns
 * whether the lock was needed, for thread_unlock(). */
bool thread_lock(void);
void thread_unlock(bool locked);

/* Whether the caller is a thread that the run has started. Its own state ends with it. */
bool thread_is_later(void);

/* Leave whatever the agent is doing and call `function`, which never returns. */
_Noreturn void thread_switch(void (*function)(void));
