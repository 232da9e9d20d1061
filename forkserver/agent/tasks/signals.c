#include "forkserver/agent/tasks/signals.h"

#include <linux/prctl.h>

#include "forkserver/agent/tasks/ticker.h"

#define RESTORER_FLAG  0x04000000
#define UNBLOCKABLE    (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define LEAST_ALTSTACK 2048

void signals_restorer(void);

static struct actions snapshot PLACED(large);
static uint64_t changed_actions;
static signal_catcher *catch_signal;
static bool sent;

bool signals_kill_by_default(int number)
{
    const uint64_t harmless = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
                              SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) |
                              SIGNAL_BIT(SIGTTOU) | SIGNAL_BIT(SIGSTOP);
    return !(harmless & SIGNAL_BIT(number));
}

/* What the kernel is told when the target asks for `action`. */
static struct action real_action(int number, const struct action *action)
{
    bool caught = action->handler == (uint64_t)SIG_DFL ? signals_kill_by_default(number)
                                                       : action->handler != (uint64_t)SIG_IGN;
    uint64_t kept = action->flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT);
    if (number == TICKER_SIGNAL) /* which is there to interrupt */
        kept = 0;
    if (!caught && !(FAULT_SIGNALS & SIGNAL_BIT(number)))
        return (struct action){.handler = action->handler, .flags = kept};
    return (struct action){
        .handler = (uint64_t)catch_signal,
        .flags = kept | SA_SIGINFO | SA_ONSTACK | SA_NODEFER | RESTORER_FLAG,
        .restorer = (uint64_t)signals_restorer,
        /* A trapped system call runs with the target's mask, and so can be interrupted. */
        .mask = number == SIGSYS ? 0 : ~FAULT_SIGNALS,
    };
}

static void install(int number, const struct action *action)
{
    struct action real = real_action(number, action);
    thread_self()->actions->untold &= ~SIGNAL_BIT(number);
    sys(SYS_rt_sigaction, number, &real, 0, sizeof real.mask);
}

void signals_set_action(int number, struct action action)
{
    struct action *current = &thread_self()->actions->of[number];
    struct action before = real_action(number, current);
    struct action after = real_action(number, &action);
    changed_actions |= SIGNAL_BIT(number);
    *current = action;
    bool is_untold = thread_self()->actions->untold & SIGNAL_BIT(number);
    if (is_untold || before.handler != after.handler || before.flags != after.flags)
        install(number, &action);
}

static void set_real_mask(uint64_t mask)
{
    struct thread *self = thread_self();
    if (self->real_mask == mask)
        return;
    self->real_mask = mask;
    sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

void signals_block(void)
{
    set_real_mask(~FAULT_SIGNALS);
}

/* The next letter from `first` on that the current thread has for this signal, or NULL. */
static struct letter *find_letter(struct letter *first, int number)
{
    struct turns *turns = thread_turns();
    for (struct letter *letter = first; letter < turns->letters + turns->letter_count; letter++)
        if (letter->to == turns->current && letter->info.si_signo == number)
            return letter;
    return NULL;
}

/* One at a time, since the kernel would give any others to whichever thread has the turn. */
void signals_release(uint64_t due)
{
    struct turns *turns = thread_turns();
    due &= turns->current->held;
    if (!due)
        return;
    int number = __builtin_ctzll(due) + 1;
    int pid = thread_self()->pid;
    struct letter *letter = find_letter(turns->letters, number);
    if (!letter || !find_letter(letter + 1, number))
        turns->current->held &= ~SIGNAL_BIT(number);
    if (!letter) {
        sys(SYS_tgkill, pid, pid, number);
        return;
    }
    siginfo_t info = letter->info;
    for (turns->letter_count--; letter < turns->letters + turns->letter_count; letter++)
        letter[0] = letter[1];
    sys(SYS_rt_tgsigqueueinfo, pid, pid, number, &info);
}

void signals_apply_mask(void)
{
    const struct turn *turn = turn_self();
    uint64_t mask = thread_self()->pending ? UINT64_MAX : turn->mask | signals_for_others(turn);
    set_real_mask(mask & ~FAULT_SIGNALS);
    while (turn->held & ~turn->mask && !turn->enters_call && !thread_self()->pending)
        signals_release(~turn->mask);
}

void signals_snapshot(signal_catcher *catcher)
{
    catch_signal = catcher;
    struct thread *self = thread_self();
    self->real_mask = UINT64_MAX;
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        struct action *action = &self->actions->of[number];
        sys(SYS_rt_sigaction, number, 0, action, sizeof action->mask);
        /* The snapshot process must hear of its workers' deaths, whatever the target asked for. */
        install(number, number == SIGCHLD ? &(struct action){0} : action);
    }
    snapshot = *self->actions;
}

void signals_begin_worker(void)
{
    const struct action *action = &snapshot.of[SIGCHLD];
    if (action->handler || action->flags)
        install(SIGCHLD, action);
}

uint64_t signals_ignored(void)
{
    uint64_t ignored = 0;
    for (int number = 1; number <= SIGNAL_COUNT; number++)
        if (thread_self()->actions->of[number].handler == (uint64_t)SIG_IGN)
            ignored |= SIGNAL_BIT(number);
    return ignored;
}

void signals_begin_program(signal_catcher *catcher, uint64_t mask, uint64_t ignored)
{
    catch_signal = catcher;
    sent = true;
    struct thread *self = thread_self();
    self->real_mask = ~FAULT_SIGNALS;
    turn_self()->mask = mask;
    self->actions->untold = ~ignored; /* a process that is never reset may as well die of them */
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        struct action *action = &self->actions->of[number];
        action->handler = (uint64_t)(ignored & SIGNAL_BIT(number) ? SIG_IGN : SIG_DFL);
        if (ERROR_SIGNALS & SIGNAL_BIT(number))
            install(number, action);
    }
}

void signals_reset(void)
{
    if (sent || thread_self()->pending) {
        const uint64_t all = ~FAULT_SIGNALS;
        signals_block();
        while (sys(SYS_rt_sigtimedwait, &all, 0, &(struct timespec){0}, sizeof all) > 0) {
        }
        thread_self()->pending = 0;
    }
    for (uint64_t rest = changed_actions; rest; rest &= rest - 1) {
        int number = __builtin_ctzll(rest) + 1;
        signals_set_action(number, snapshot.of[number]);
    }
    changed_actions = 0;
    sent = false;
}

void signals_note_sent(void)
{
    sent = true;
}

bool signals_may_come(void)
{
    return sent || ORDERS->company != COMPANY_NONE;
}

void signals_die(int number)
{
    sys(SYS_prctl, PR_SET_DUMPABLE, 0);
    sys(SYS_rt_sigaction, number, &(struct action){0}, 0, sizeof(uint64_t));
    set_real_mask(~SIGNAL_BIT(number));
    for (;;)
        sys(SYS_tkill, thread_self()->pid, number);
}

/* Store a call's optional result. */
static long give(long address, const void *value, size_t size)
{
    return address ? sys_give(address, value, size) : 0;
}

static long change_action(const struct call *call)
{
    int number = (int)call->argument[0];
    if (number < 1 || number > SIGNAL_COUNT || call->argument[3] != sizeof(uint64_t))
        return -EINVAL;
    struct action old = thread_self()->actions->of[number];
    if (call->argument[1]) {
        struct action action;
        if (sys_copy(&action, (void *)call->argument[1], sizeof action))
            return -EFAULT;
        if (UNBLOCKABLE & SIGNAL_BIT(number))
            return -EINVAL;
        action.mask &= ~UNBLOCKABLE;
        signals_set_action(number, action);
    }
    return give(call->argument[2], &old, sizeof old);
}

static long change_mask(const struct call *call)
{
    uint64_t old = turn_self()->mask;
    if (call->argument[3] != sizeof old)
        return -EINVAL;
    if (call->argument[1]) {
        uint64_t set;
        int how = (int)call->argument[0];
        if (sys_copy(&set, (void *)call->argument[1], sizeof set))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        set = how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set;
        turn_self()->mask = set & ~UNBLOCKABLE;
        sent |= turn_self()->mask != old; /* the kernel may send one too, such as SIGPIPE */
        signals_apply_mask();
    }
    return give(call->argument[2], &old, sizeof old);
}

stack_t signals_altstack(uint64_t rsp)
{
    stack_t stack = turn_self()->altstack;
    if (rsp - (uint64_t)stack.ss_sp - 1 < stack.ss_size && !(stack.ss_flags & ALTSTACK_AUTODISARM))
        stack.ss_flags |= SS_ONSTACK;
    return stack;
}

static long change_altstack(const struct call *call, uint64_t rsp)
{
    stack_t old = signals_altstack(rsp);
    if (call->argument[0]) {
        stack_t stack;
        if (sys_copy(&stack, (void *)call->argument[0], sizeof stack))
            return -EFAULT;
        if (old.ss_flags & SS_ONSTACK)
            return -EPERM;
        int mode = stack.ss_flags & ~ALTSTACK_AUTODISARM;
        if (mode && mode != SS_DISABLE && mode != SS_ONSTACK)
            return -EINVAL;
        if (mode == SS_DISABLE)
            stack = (stack_t){.ss_flags = SS_DISABLE};
        else if (stack.ss_size < LEAST_ALTSTACK)
            return -ENOMEM;
        stack.ss_flags &= ~SS_ONSTACK;
        turn_self()->altstack = stack;
    }
    return give(call->argument[1], &old, sizeof old);
}

long signals_change(const struct call *call, uint64_t rsp)
{
    switch (call->number) {
    case SYS_rt_sigaction:
        return change_action(call);
    case SYS_rt_sigprocmask:
        return change_mask(call);
    default:
        return change_altstack(call, rsp);
    }
}
