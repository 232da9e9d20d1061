/* thread.h: the agent's state for a kernel thread. A process has one, on which all the threads of
 * the target take turns. Only a child that shares its parent's memory, as after vfork, brings a
 * second one into the same address space. */
#pragma once
#include "forkserver/agent/base/agent.h"
#include "forkserver/agent/base/turn.h"

#define SIGNAL_COUNT 64

/* The kernel's struct sigaction. */
struct action {
    uint64_t handler, flags, restorer, mask;
};

struct actions {
    struct action of[SIGNAL_COUNT + 1];
    uint64_t untold; /* the signals for which the kernel still has its default */
};

struct thread {
    /* Laid out as abi.h says. */
    struct thread *self;
    uint64_t stack; /* the top of the agent's stack */
    uint64_t rsp, resume;
    int pending; /* a signal that was caught and not yet delivered */
    int pid;
    uint64_t runtime[5];

    struct turns turns;
    struct member *member; /* its process, among the run's */
    struct actions *actions;
    uint64_t real_mask;
    bool pending_unmasked; /* it came while sigsuspend or the like had lifted the mask */
    siginfo_t pending_info;

    bool own_descriptors; /* it shares the worker's memory, but not its descriptors */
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

static inline struct turns *thread_turns(void)
{
    return &thread_self()->turns;
}

/* The target's thread that has the turn. */
static inline struct turn *turn_self(void)
{
    return thread_turns()->current;
}

/* The one that owns this address space. */
extern struct thread thread_first;

/* Make `thread` the caller's. */
void thread_install(struct thread *thread);

/* In a new process. Returns 0, or -errno if its calls cannot trap. */
long thread_adopt(void);

/* Whether the caller only borrows this address space from its parent. */
static inline bool thread_borrows_memory(void)
{
    return thread_self() != &thread_first;
}

static inline bool thread_is_worker(void)
{
    return !agent.child && !thread_borrows_memory();
}

/* The living thread of this process, other than the first, that has the id `tid`; or NULL. */
struct turn *thread_find_turn(int tid);

/* Leave whatever the agent is doing and call `function`, which never returns. */
_Noreturn void thread_switch(void (*function)(void));
