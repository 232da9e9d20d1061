#include "forkserver/agent/tasks/mail.h"

#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/tasks/signals.h"

#define FIRST_QUEUED 32 /* the real-time signals, as the kernel counts them */

static struct turn *first_turn(void)
{
    struct turn *first = thread_turns()->items;
    return first->alive ? first : NULL;
}

static struct turn *turn_with_id(long tid)
{
    struct turn *first = first_turn();
    return first && identity_thread(first) == (int)tid ? first : thread_find_turn((int)tid);
}

static uint64_t blocked_by(const struct turn *turn)
{
    return (turn->waiting.active ? turn->waiting.mask : turn->mask) | signals_for_others(turn);
}

static bool is_blocked_by_all(int number)
{
    each_turn (turn, thread_turns())
        if (!(blocked_by(turn) & SIGNAL_BIT(number)))
            return false;
    return true;
}

static siginfo_t info_of(int code)
{
    siginfo_t info = {.si_code = code};
    info.si_pid = thread_self()->pid;
    info.si_uid = (uid_t)sys(SYS_getuid);
    return info;
}

static void hold(struct turn *turn, siginfo_t info)
{
    struct turns *turns = thread_turns();
    bool merges = info.si_signo < FIRST_QUEUED && turn->held & SIGNAL_BIT(info.si_signo);
    if (!merges && turns->letter_count < COUNT_OF(turns->letters))
        turns->letters[turns->letter_count++] = (struct letter){turn, info};
    turn->held |= SIGNAL_BIT(info.si_signo);
}

/* `given` is the address of a siginfo_t; if that is 0, one with `code` is made up. */
static long post(struct turn *turn, int number, int code, long given)
{
    if (!turn || number < 1 || number > SIGNAL_COUNT || number == SIGKILL || number == SIGSTOP)
        return NO_ANSWER;
    /* A signalfd sees only what the kernel has. */
    bool may_read = turn == turn_self() || turn->waiting.awaited >= AWAITS_INPUT;
    if (may_read && is_blocked_by_all(number))
        return NO_ANSWER;
    siginfo_t info = info_of(code);
    if (given && sys_copy(&info, (void *)given, sizeof info))
        return -EFAULT;
    info.si_signo = number;
    hold(turn, info);
    signals_apply_mask();
    return 0;
}

void mail_keep_own(int number)
{
    const uint64_t wanted = SIGNAL_BIT(number);
    siginfo_t info;
    if (thread_turns()->alive > 1 && turn_self()->mask & wanted &&
        sys(SYS_rt_sigtimedwait, &wanted, &info, &(struct timespec){0}, sizeof wanted) == number)
        hold(turn_self(), info);
}

/* The kernel gives a signal for the process to its first thread, if that takes it. */
static long post_to_process(const struct call *call)
{
    int number = (int)call->argument[1];
    struct turn *first = first_turn();
    if (identity_real(call->argument[0]) != thread_self()->pid || !first || number < 1 ||
        number > SIGNAL_COUNT || blocked_by(first) & SIGNAL_BIT(number))
        return NO_ANSWER;
    return post(first, number, SI_USER, call->number == SYS_kill ? 0 : call->argument[2]);
}

long mail_answer(const struct call *call)
{
    const long *argument = call->argument;
    if (thread_turns()->alive == 1 && !turn_self()->held)
        return NO_ANSWER;
    switch (call->number) {
    case SYS_tkill:
        return post(turn_with_id(argument[0]), (int)argument[1], SI_TKILL, 0);
    case SYS_tgkill:
        return post(turn_with_id(argument[1]), (int)argument[2], SI_TKILL, 0);
    case SYS_rt_tgsigqueueinfo:
        return post(turn_with_id(argument[1]), (int)argument[2], SI_QUEUE, argument[3]);
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
        return post_to_process(call);
    case SYS_rt_sigpending: {
        uint64_t waiting = mail_waiting() | turn_self()->held;
        return sys_give(argument[0], &waiting, MIN((size_t)argument[1], sizeof waiting));
    }
    default:
        return NO_ANSWER;
    }
}

/* A sandbox that goes by fixed rules does not know a worker's pid. It lets threads be signalled. */
long mail_send(const struct call *call)
{
    long result = agent_forward(call);
    int process = thread_self()->pid;
    if (result != -EPERM || (int)call->argument[0] != process)
        return result;
    siginfo_t plain = info_of(SI_USER);
    long info = call->number == SYS_kill ? (long)&plain : call->argument[2];
    return sys(SYS_rt_tgsigqueueinfo, process, process, call->argument[1], info);
}

void mail_address(int number, int tid)
{
    struct turn *turn = turn_with_id(tid);
    if (!turn || number < 1 || number > SIGNAL_COUNT)
        return;
    turn->addressed |= SIGNAL_BIT(number);
    thread_turns()->addressed |= SIGNAL_BIT(number);
}

uint64_t mail_waiting(void)
{
    uint64_t waiting = 0;
    if (signals_may_come())
        sys(SYS_rt_sigpending, &waiting, sizeof waiting);
    return waiting;
}

bool mail_ends_wait(const struct turn *turn, uint64_t waiting)
{
    const struct turn *first = first_turn();
    if (first && first != turn)
        waiting &= blocked_by(first) | turn->addressed;
    return ((waiting & ~signals_for_others(turn)) | turn->held) & ~turn->waiting.mask;
}

void mail_take_under(uint64_t mask)
{
    signals_block();
    signals_release(~mask);
    mask = (mask | signals_for_others(turn_self())) & ~FAULT_SIGNALS;
    sys(SYS_ppoll, 0, 0, &(struct timespec){0}, &mask, sizeof mask);
    signals_apply_mask();
}

long mail_take_wanted(const struct call *call)
{
    const long *argument = call->argument;
    uint64_t wanted = 0;
    sys_copy(&wanted, (void *)argument[0], sizeof wanted);
    signals_block();
    signals_release(wanted);
    long result =
        sys(SYS_rt_sigtimedwait, argument[0], argument[1], &(struct timespec){0}, argument[3]);
    signals_apply_mask();
    return result;
}
