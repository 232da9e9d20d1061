#include "forkserver/agent/tasks/children.h"

#include <linux/sched.h>
#include <sys/wait.h>

#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/memory/originals.h"
#include "forkserver/agent/tasks/alarms.h"
#include "forkserver/agent/tasks/family.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/ticker.h"
#include "forkserver/agent/tasks/turns.h"

/* The agent's state for a child that shares our memory. */
struct borrower {
    struct thread thread;
    struct turn turn;
    struct borrower *next; /* that is not in use */
};
static struct borrower *spares;

long children_clone_raw(long flags, uint64_t stack, long parent_tid, long child_tid, long tls,
                        struct thread *child);
_Noreturn void children_begin_borrower(struct thread *thread);

static struct borrower *take_borrower(void)
{
    struct borrower *borrower = spares;
    if (borrower) {
        spares = borrower->next;
        return borrower;
    }
    long memory = sys(SYS_mmap, 0, sizeof *borrower, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory < 0 ? NULL : (struct borrower *)memory;
}

/* Not inlined into, so that %gs is read after it is set. */
static __attribute__((noinline)) _Noreturn void run_borrower(void)
{
    thread_adopt();
    family_join(thread_self()->member);
    signals_apply_mask();
    agent_continue(&turn_self()->registers);
}

void children_begin_borrower(struct thread *thread)
{
    thread_install(thread);
    run_borrower();
}

static void prepare_borrower(struct borrower *borrower, long flags)
{
    const struct thread *parent = thread_self();
    struct thread *child = &borrower->thread;
    struct turn *turn = &borrower->turn;
    memcpy(child->runtime, parent->runtime, sizeof child->runtime);
    child->turns = (struct turns){turn, 1, 1, 1, turn};
    child->real_mask = parent->real_mask;
    child->own_descriptors = parent->own_descriptors || !(flags & CLONE_FILES);
    child->pending = 0;
    child->actions = parent->actions;
    if (!(flags & CLONE_SIGHAND)) {
        child->own_actions = *parent->actions;
        child->actions = &child->own_actions;
    }
    turns_clear(turn);
    turn->mask = turn_self()->mask;
    if (flags & CLONE_VFORK)
        turn->altstack = turn_self()->altstack;
}

static long clone_sharing(const long *argument, const struct registers *registers,
                          struct member *member)
{
    long flags = argument[0];
    struct borrower *borrower = take_borrower();
    if (!borrower)
        return -EAGAIN;
    prepare_borrower(borrower, flags);
    struct thread *child = &borrower->thread;
    struct registers *start = &borrower->turn.registers;
    child->member = member;
    *start = *registers;
    start->rax = 0;
    if (argument[1])
        start->rsp = (uint64_t)argument[1];
    if (!(flags & CLONE_VFORK)) { /* it runs beside us, and nothing can be kept track of */
        agent.lends_memory = true;
        agent_replace_worker(REPLACE_SPAWNED);
    }

    uint64_t stack = (uint64_t)child->agent_stack + sizeof child->agent_stack;
    bool was_borrowed = agent.is_borrowed;
    agent.is_borrowed = true;
    long result = children_clone_raw(flags, stack, argument[2], argument[3], argument[4], child);
    agent.is_borrowed = was_borrowed;
    if (result < 0 || flags & CLONE_VFORK) {
        borrower->next = spares;
        spares = borrower;
    }
    return result;
}

static long clone_copying(const long *argument, struct registers *registers, struct member *member)
{
    if (argument[0] & CLONE_FILES)
        descriptors_distrust();
    originals_withhold();
    long result = sys(SYS_clone, argument[0], 0, argument[2], argument[3], argument[4]);
    if (result != 0)
        return result;
    agent.child = true;
    agent_replace_worker(REPLACE_SPAWNED);
    thread_adopt();
    turns_keep_current();
    family_join(member);
    ticker_begin_process();
    alarms_forget();
    if (argument[1])
        registers->rsp = (uint64_t)argument[1];
    return 0;
}

static long clone_member(const long *argument, struct registers *registers)
{
    struct member *member = family_reserve();
    if (!member)
        return -EAGAIN;
    long result = argument[0] & CLONE_VM ? clone_sharing(argument, registers, member)
                                         : clone_copying(argument, registers, member);
    if (result < 0)
        STORE(member->state, MEMBER_NONE);
    else if (result && LOAD(member->state) == MEMBER_RUNS) /* it may be killed before it joins */
        __sync_bool_compare_and_swap(&member->pid, 0, (int)result);
    return result;
}

long children_start(const struct call *call, struct registers *registers)
{
    const long plain[6] = {SIGCHLD | (call->number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0)};
    descriptors_share();
    agent.spawned = true;
    signals_note_sent();
    /* The child must not take a signal before it has its own state. */
    signals_block();
    long result = SYSCALL_RESTART;
    if (!thread_self()->pending)
        result = clone_member(call->number == SYS_clone ? call->argument : plain, registers);
    signals_apply_mask();
    return result;
}

void children_note_signal(int signal)
{
    if (ERROR_SIGNALS & SIGNAL_BIT(signal))
        __sync_bool_compare_and_swap(&REPORTS->child_signal, 0, signal);
}

static void note_status(long pid, int status)
{
    if (WIFSIGNALED(status))
        children_note_signal(WTERMSIG(status));
    if (WIFSIGNALED(status) || WIFEXITED(status))
        family_forget((int)pid);
}

static void note_info(const siginfo_t *info)
{
    if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        note_status(info->si_pid, info->si_status);
    else if (info->si_code == CLD_EXITED)
        note_status(info->si_pid, 0);
}

long children_await(const struct call *given)
{
    siginfo_t info = {0};
    struct call call = *given;
    long *place = &call.argument[call.number == SYS_wait4 ? 1 : 2];
    if (!*place)
        *place = (long)&info;
    long result = agent_forward(&call);
    int status;
    if (call.number == SYS_wait4 && result > 0 && !sys_copy(&status, (void *)*place, sizeof status))
        note_status(result, status);
    if (call.number == SYS_waitid && result == 0 && !sys_copy(&info, (void *)*place, sizeof info))
        note_info(&info);
    return result;
}

void children_reap(void)
{
    int status = 0;
    for (long pid; (pid = sys(SYS_wait4, -1, &status, WNOHANG | __WALL, 0)) > 0;)
        note_status(pid, status);
}
