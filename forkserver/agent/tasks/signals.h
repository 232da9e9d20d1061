/* signals.h: the target's signal state. delivery.h starts its handlers.
 *
 * The agent catches every signal that has a handler or would kill, on a stack of its own, and
 * builds the target's frame itself. So the target's actions, mask and alternate stack are only a
 * view that the agent keeps; fault signals and SIGSYS are never really blocked. */
#pragma once
#include "forkserver/agent/base/thread.h"

#define ALTSTACK_AUTODISARM INT32_MIN

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))
#define FAULT_SIGNALS                                                                              \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
#define ERROR_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT))

typedef void signal_catcher(int number, siginfo_t *info, void *context);

/* Have `catcher` take over the snapshot process's signals. That keeps all of them blocked. */
void signals_snapshot(signal_catcher *catcher);
/* In a new worker. */
void signals_begin_worker(void);
void signals_reset(void);

/* Those that stay ignored in a new program; and there, what signals_snapshot() does. */
uint64_t signals_ignored(void);
void signals_begin_program(signal_catcher *catcher, uint64_t mask, uint64_t ignored);

/* Really block all that can be, until signals_apply_mask() goes back to the target's mask. */
void signals_block(void);
void signals_apply_mask(void);

/* Give the kernel the first of `due` that the current thread holds. */
void signals_release(uint64_t due);

/* Those that timers send to other threads than `turn`. */
static inline uint64_t signals_for_others(const struct turn *turn)
{
    return thread_turns()->addressed & ~turn->addressed;
}

/* Whether the default action of a signal ends the process. */
bool signals_kill_by_default(int number);
void signals_set_action(int number, struct action action);
/* Die of this signal for real, without a core dump. */
_Noreturn void signals_die(int number);

/* rt_sigaction, rt_sigprocmask or sigaltstack, called with this stack pointer. */
long signals_change(const struct call *call, uint64_t rsp);

/* The run has done something that may bring it a signal. */
void signals_note_sent(void);
bool signals_may_come(void);

/* The alternate stack as sigaltstack would report it to code whose stack pointer is `rsp`. */
stack_t signals_altstack(uint64_t rsp);
