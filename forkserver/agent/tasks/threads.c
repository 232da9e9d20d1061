#include "forkserver/agent/tasks/threads.h"

#include <asm/prctl.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <sys/wait.h>

#include "forkserver/agent/base/link.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/tasks/signals.h"

#define THREAD_FLAGS (CLONE_THREAD | CLONE_FILES | CLONE_FS)
#define YIELD_LIMIT  10000

long threads_clone_raw(long flags, uint64_t stack, long parent_tid, long child_tid, long tls,
                       struct thread *child);
_Noreturn void threads_exit_raw(int status, bool *in_use);
_Noreturn void threads_begin(struct thread *thread);

static bool ending;

static void install(struct thread *thread)
{
    thread->self = thread;
    thread->stack = (uint64_t)thread->agent_stack + sizeof thread->agent_stack;
    sys(SYS_arch_prctl, ARCH_SET_GS, thread);
    stack_t stack = {.ss_sp = thread->signal_stack, .ss_size = sizeof thread->signal_stack};
    sys(SYS_sigaltstack, &stack, 0);
}

void threads_snapshot(void)
{
    thread_first.in_use = true;
    thread_first.actions = &thread_first.own_actions;
    sys(SYS_sigaltstack, 0, &thread_first.altstack);
    install(&thread_first);
}

long threads_adopt(void)
{
    thread_self()->tid = (int)sys(SYS_gettid);
    if (agent.runtime)
        return 0;
    return sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, AGENT_BASE,
               AGENT_CODE_SIZE, 0);
}

static struct thread *allocate(void)
{
    for (struct thread *thread = LOAD(thread_first.next); thread; thread = thread->next)
        if (!__atomic_exchange_n(&thread->in_use, true, __ATOMIC_ACQUIRE))
            return thread;
    long memory = sys(SYS_mmap, 0, sizeof thread_first, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory < 0)
        return NULL;
    struct thread *thread = (struct thread *)memory;
    thread->in_use = true;
    thread->next = LOAD(thread_first.next);
    while (!__atomic_compare_exchange_n(&thread_first.next, &thread->next, thread, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
    return thread;
}

/* Where threads_clone_raw starts the child. Not inlined into, so %gs is read after it is set. */
static __attribute__((noinline)) _Noreturn void run_child(struct thread *thread)
{
    threads_adopt();
    signals_apply_mask();
    agent_continue(&thread->start);
}

void threads_begin(struct thread *thread)
{
    install(thread);
    run_child(thread);
}

/* The child shares our memory, so it needs thread state and stacks of its own. */
static long clone_sharing(const long *argument, const struct registers *registers)
{
    struct thread *parent = thread_self();
    struct thread *child = allocate();
    if (!child)
        return -EAGAIN;
    long flags = argument[0];
    memcpy(child->runtime, parent->runtime, sizeof child->runtime);
    child->mask = parent->mask;
    child->real_mask = parent->real_mask;
    child->own_descriptors = parent->own_descriptors || !(flags & CLONE_FILES);
    child->pending = 0;
    child->held = 0;
    child->fault.signal = 0;
    child->altstack = flags & CLONE_VFORK ? parent->altstack : (stack_t){.ss_flags = SS_DISABLE};
    child->actions = parent->actions;
    if (!(flags & CLONE_SIGHAND)) {
        child->own_actions = *parent->actions;
        child->actions = &child->own_actions;
    }
    child->start = *registers;
    child->start.rax = 0;
    if (argument[1])
        child->start.rsp = (uint64_t)argument[1];

    uint64_t stack = (uint64_t)child->agent_stack + sizeof child->agent_stack;
    long result = threads_clone_raw(flags, stack, argument[2], argument[3], argument[4], child);
    child->tid = (int)result;
    if (result < 0 || flags & CLONE_VFORK)
        STORE(child->in_use, false);
    return result;
}

static long clone_copying(const long *argument, struct registers *registers)
{
    long result = sys(SYS_clone, argument[0], 0, argument[2], argument[3], argument[4]);
    if (result == 0) {
        agent.child = true;
        threads_adopt();
        if (argument[1])
            registers->rsp = (uint64_t)argument[1];
    }
    return result;
}

/* The kernel writes to the target's memory until a thread is quite gone. */
static bool await_end(struct thread *thread)
{
    int signal = SIGSYS;
    for (int i = 0; thread->tid > 0 && sys(SYS_tgkill, agent.worker, thread->tid, signal) == 0;
         i++) {
        if (i == YIELD_LIMIT)
            return false;
        signal = 0;
        sys(SYS_sched_yield);
    }
    thread->tid = 0;
    thread->in_use = false;
    return true;
}

bool threads_end_others(void)
{
    if (thread_is_later() || !agent.retain || !thread_lock() || agent.replacement)
        return false;
    link_lock();
    STORE(ending, true);
    for (struct thread *thread = thread_first.next; thread; thread = thread->next)
        if (!await_end(thread))
            return false;
    ending = false;
    link_unlock();
    thread_unlock(true);
    descriptors_distrust();
    if (agent.lasting_calls)
        agent_replace_worker(REPLACE_SYSCALL);
    agent.spawned = false;
    return true;
}

void threads_end_if_asked(void)
{
    /* A thread that has only just begun may not have its own %gs yet. */
    if (LOAD(ending) && sys(SYS_gettid) != agent.worker)
        sys(SYS_exit, 0);
}

/* What a child has left running becomes a child of the snapshot process, as the worker is. */
static bool has_orphans(void)
{
    char path[64] = "/proc/";
    char *end = sys_format_number(path + strlen(path), (unsigned)agent.shown_pid);
    end = sys_format_number((char *)memcpy(end, "/task/", 6) + 6, (unsigned)agent.shown_pid);
    memcpy(end, "/children", sizeof "/children");
    char children[32];
    sys_read_text(path, children, sizeof children);
    const char *text = children;
    sys_parse_number(&text, 10);
    return !*text || text[1];
}

bool threads_are_gone(void)
{
    if (!agent.spawned)
        return true;
    if (thread_is_later() || agent.child)
        return false;
    for (const struct thread *thread = LOAD(thread_first.next); thread; thread = thread->next)
        if (LOAD(thread->in_use))
            return false;
    return sys(SYS_waitid, P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) ==
               -ECHILD &&
           (!agent.replacement || !has_orphans());
}

static long start_task(const struct call *call, struct registers *registers)
{
    const long plain[6] = {SIGCHLD | (call->number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0)};
    const long *argument = call->number == SYS_clone ? call->argument : plain;
    descriptors_make_real();
    agent.spawned = agent.had_threads = true;
    bool locked = thread_lock();
    if ((argument[0] & THREAD_FLAGS) != THREAD_FLAGS)
        agent_replace_worker(REPLACE_SPAWNED);

    /* The child must not take a signal before it has its own state. */
    signals_block();
    long result = SYSCALL_RESTART;
    if (!thread_self()->pending)
        result = argument[0] & CLONE_VM ? clone_sharing(argument, registers)
                                        : clone_copying(argument, registers);
    thread_unlock(locked);
    signals_apply_mask();
    return result;
}

static _Noreturn void end_thread(int status)
{
    if (!thread_is_later())
        agent_replace_worker(REPLACE_SPAWNED);
    signals_block();
    struct thread *self = thread_self();
    /* Other threads may go on using the signal actions that a process's first thread holds. */
    bool keep = true;
    threads_exit_raw(status, self->actions == &self->own_actions ? &keep : &self->in_use);
}

long threads_change(const struct call *call, struct registers *registers)
{
    if (call->number == SYS_exit)
        end_thread((int)call->argument[0]);
    if (call->number == SYS_clone3) /* every C library then uses clone */
        return -ENOSYS;
    return start_task(call, registers);
}

/* The signal that killed the child of which a wait has told, or 0. */
static int signal_of_child(const struct call *call, long result)
{
    int status;
    siginfo_t info;
    if (call->number == SYS_wait4)
        return result > 0 && !sys_copy(&status, (void *)call->argument[1], sizeof status) &&
                       WIFSIGNALED(status)
                   ? WTERMSIG(status)
                   : 0;
    bool told = result == 0 && !sys_copy(&info, (void *)call->argument[2], sizeof info);
    return told && (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) ? info.si_status : 0;
}

long threads_await_child(const struct call *given)
{
    siginfo_t unwanted = {0};
    struct call call = *given;
    long *place = &call.argument[call.number == SYS_wait4 ? 1 : 2];
    if (!*place)
        *place = (long)&unwanted;
    long result = agent_forward(&call);
    int signal = signal_of_child(&call, result);
    if (signal && ERROR_SIGNALS & SIGNAL_BIT(signal))
        REPORTS->child_signal = signal;
    return result;
}
