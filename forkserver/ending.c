#include "forkserver/ending.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool is_fault_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGTRAP;
}

bool signal_is_error(int signal)
{
    return is_fault_signal(signal) || signal == SIGABRT;
}

bool moment_is_fault(const struct moment *moment)
{
    return is_fault_signal(moment->signal.si_signo) && moment->signal.si_code > 0;
}

bool moment_is_watched_access(const struct moment *moment)
{
    return moment->signal.si_signo == SIGTRAP && moment->signal.si_code == TRAP_HWBKPT;
}

struct signal_history signal_history_take(signal_histories *all, pid_t thread)
{
    array_each (history, all)
        if (history->thread == thread) {
            struct signal_history found = *history;
            *history = all->items[--all->count];
            return found;
        }
    return (struct signal_history){thread};
}

void signal_history_put(signal_histories *all, struct signal_history *history,
                        const struct moment *now)
{
    if (history->count == SIGNALS_KEPT)
        memmove(history->moments, history->moments + 1, --history->count * sizeof *now);
    history->moments[history->count++] = *now;
    array_push(all, *history);
}

bool ending_find_moment(struct ending *ending)
{
    struct signal_history *before = &ending->before;
    int signal = WIFSIGNALED(ending->wait_status) ? WTERMSIG(ending->wait_status) : 0;
    if (signal && signal != SIGKILL) {
        if (before->count)
            ending->moment = before->moments[--before->count];
        return ending->moment.signal.si_signo == signal;
    }
    ptrace(PTRACE_GETREGS, before->thread, 0, &ending->moment.registers);
    unsigned long long call = ending->moment.registers.orig_rax;
    if (signal)
        return call == SYS_kill || call == SYS_tkill || call == SYS_tgkill;
    return call == SYS_exit_group;
}
