#include "forkserver/tracees.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"

#define TICK         (20 * NS_PER_MS)
#define SYSCALL_STOP (SIGTRAP | 0x80)

static sigset_t child_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

void tracees_begin(struct tracees *tracees, const struct launch *launch,
                   const volatile sig_atomic_t *stop, struct tracee_stop *first)
{
    *tracees = (struct tracees){launch, stop, UINT64_MAX, .status = -1, .stopped = launch->pid};
    sigset_t blocked = child_signal();
    sigprocmask(SIG_BLOCK, &blocked, &tracees->mask);
    array_push(&tracees->all, (struct tracee){launch->pid});
    *first = (struct tracee_stop){TRACEE_EXEC, tracees->all.items};
}

void tracees_end(struct tracees *tracees)
{
    sigprocmask(SIG_SETMASK, &tracees->mask, NULL);
    array_free(&tracees->all);
}

static struct tracee *find(const struct tracees *tracees, pid_t tid)
{
    array_each (tracee, &tracees->all)
        if (tracee->tid == tid)
            return tracee;
    return NULL;
}

static void forget(struct tracees *tracees, pid_t tid)
{
    struct tracee *tracee = find(tracees, tid);
    if (tracee)
        *tracee = tracees->all.items[--tracees->all.count];
}

static void resume(const struct tracee *tracee, int signal)
{
    ptrace(tracee->syscalls ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, 0, signal);
}

/* The signal that a stop is about to deliver, or 0. */
static int signal_of(int status)
{
    return status >> 16 || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

/* The thread or process whose creation a stop reports, or 0. */
static pid_t child_of(pid_t tid, int status)
{
    unsigned long child = 0;
    if (status >> 16 >= PTRACE_EVENT_FORK && status >> 16 <= PTRACE_EVENT_CLONE)
        ptrace(PTRACE_GETEVENTMSG, tid, 0, &child);
    return (pid_t)child;
}

static void adopt(struct tracees *tracees, struct tracee parent, pid_t tid)
{
    struct tracee child = {tid, parent.image, parent.syscalls};
    if (find(tracees, tid))
        resume(&child, 0);
    forget(tracees, tid);
    array_push(&tracees->all, child);
}

static bool enters_syscall(pid_t tid, struct tracee_stop *stop)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    stop->number = info.entry.nr;
    memcpy(stop->argument, info.entry.args, sizeof stop->argument);
    return info.op == PTRACE_SYSCALL_INFO_ENTRY && info.arch == AUDIT_ARCH_X86_64;
}

/* Returns whether the stop is one for the caller. */
static bool handle(struct tracees *tracees, pid_t tid, int status, struct tracee_stop *stop)
{
    if (!WIFSTOPPED(status)) {
        tracees->status = tid == tracees->launch->pid ? status : tracees->status;
        forget(tracees, tid);
        return false;
    }
    stop->tracee = find(tracees, tid);
    if (!stop->tracee) {
        array_push(&tracees->all, (struct tracee){tid, .early = true});
        return false;
    }
    stop->event = status >> 16 == PTRACE_EVENT_EXEC ? TRACEE_EXEC : TRACEE_SYSCALL;
    if (stop->event == TRACEE_EXEC ||
        (WSTOPSIG(status) == SYSCALL_STOP && enters_syscall(tid, stop)))
        return true;
    pid_t child = child_of(tid, status);
    resume(stop->tracee, signal_of(status));
    if (child)
        adopt(tracees, *stop->tracee, child);
    return false;
}

int tracees_next(struct tracees *tracees, struct tracee_stop *stop)
{
    resume(find(tracees, tracees->stopped), 0);
    sigset_t wanted = child_signal();
    struct timespec tick = clock_timespec(TICK);
    for (uint64_t now, checked = clock_ns(); (now = clock_ns()) < tracees->deadline;) {
        if (tracees->stop && *tracees->stop)
            return -EINTR;
        if (now - checked > TICK && launch_over_limit(tracees->launch, &(enum limit){0}))
            return -ENOMEM;
        checked = now - checked > TICK ? now : checked;
        int status;
        /* Tracees are waited for whatever the flags say; this one leaves our own children out. */
        tracees->stopped = waitpid(-1, &status, WNOHANG | __WCLONE);
        if (tracees->stopped < 0)
            return -ECHILD;
        if (!tracees->stopped)
            sigtimedwait(&wanted, NULL, &tick);
        else if (handle(tracees, tracees->stopped, status, stop))
            return 0;
    }
    return -ETIMEDOUT;
}

void tracees_release_others(struct tracees *tracees)
{
    forget(tracees, tracees->stopped);
    while (tracees->all.count) {
        struct tracee tracee = tracees->all.items[--tracees->all.count];
        int status = 0;
        if (!tracee.early && (ptrace(PTRACE_INTERRUPT, tracee.tid, 0, 0) ||
                              TEMP_FAILURE_RETRY(waitpid(tracee.tid, &status, __WALL)) < 0))
            continue;
        pid_t child = child_of(tracee.tid, status);
        if (child && !find(tracees, child))
            array_push(&tracees->all, (struct tracee){child});
        ptrace(PTRACE_DETACH, tracee.tid, 0, signal_of(status));
    }
}
