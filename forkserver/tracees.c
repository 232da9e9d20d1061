#include "forkserver/tracees.h"

#include <errno.h>
#include <linux/audit.h>
#include <poll.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/detour.h"
#include "forkserver/diversion.h"
#include "forkserver/implant.h"
#include "forkserver/tracee.h"
#include "util/clock.h"
#include "util/file.h"

#define TICK         (20 * NS_PER_MS)
#define SYSCALL_STOP (SIGTRAP | 0x80)

void tracees_begin(struct tracees *tracees, const struct launch *launch,
                   const volatile sig_atomic_t *stop, struct tracee_stop *first)
{
    *tracees = (struct tracees){launch,
                                stop,
                                UINT64_MAX,
                                .status = -1,
                                .watched = -1,
                                .stopped = launch->pid,
                                .begun_ns = clock_ns(),
                                .checked_ns = clock_ns()};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &tracees->mask);
    tracees->wakeups = signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC);
    array_push(&tracees->all, (struct tracee){launch->pid});
    *first = (struct tracee_stop){TRACEE_EXEC, tracees->all.items};
}

void tracees_end(struct tracees *tracees)
{
    sigprocmask(SIG_SETMASK, &tracees->mask, NULL);
    file_cleanup(&tracees->wakeups);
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

static void resume(const struct tracees *tracees, struct tracee *tracee, int signal)
{
    struct escort *escort = tracees->launch->escort;
    if (escort)
        escort->resumes(escort, tracee->tid);
    if (tracee->detour == DETOUR_ENDED) {
        tracee_replace_call(tracee->tid, &tracee->call);
        tracee->detour = DETOUR_NONE;
    }
    bool needs_calls = tracee->syscalls || tracees->launch->changes || escort;
    ptrace(needs_calls ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, 0, signal);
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

/* Returns the child if it has already stopped. */
static struct tracee *adopt(struct tracees *tracees, struct tracee parent, pid_t tid)
{
    struct escort *escort = tracees->launch->escort;
    if (escort)
        escort->adopts(escort, parent.tid, tid);
    bool early = find(tracees, tid);
    forget(tracees, tid);
    array_push(&tracees->all,
               (struct tracee){tid, parent.image, parent.syscalls, .depth = parent.depth + 1});
    return early ? find(tracees, tid) : NULL;
}

static bool enters_syscall(pid_t tid, struct tracee_stop *stop)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    stop->call.number = (long)info.entry.nr;
    memcpy(stop->call.argument, info.entry.args, sizeof stop->call.argument);
    return info.op == PTRACE_SYSCALL_INFO_ENTRY && info.arch == AUDIT_ARCH_X86_64;
}

/* At either end of a system call. Returns whether the stop is one for the caller. */
static bool handle_call(const struct tracees *tracees, struct tracee_stop *stop)
{
    struct tracee *tracee = stop->tracee;
    if (tracee->detour == DETOUR_BEGUN)
        tracee->detour = DETOUR_ENDED;
    tracee->in_call = false;
    if (tracee->returns) {
        tracee->returns = false;
        stop->event = TRACEE_RETURN;
        return true;
    }
    if (!enters_syscall(tracee->tid, stop))
        return false;
    tracee->in_call = true;
    if (stop->call.number != SYS_restart_syscall)
        tracee->call = stop->call;
    if (detour_call(tracees->launch, tracee->tid, &stop->call))
        tracee->detour = DETOUR_BEGUN;
    return tracee->syscalls;
}

/* Returns whether the stop is one for the caller. If not, `stop->tracee` is to go on. */
static bool handle(struct tracees *tracees, pid_t tid, int status, struct tracee_stop *stop)
{
    *stop = (struct tracee_stop){TRACEE_END};
    if (!WIFSTOPPED(status)) {
        tracees->status = tid == tracees->launch->pid ? status : tracees->status;
        forget(tracees, tid);
        if (tracees->launch->diversion)
            diversion_forget(tracees->launch->diversion, tid);
        if (tracees->launch->escort)
            tracees->launch->escort->forgets(tracees->launch->escort, tid);
        return tracees->fates && tid == tracees->launch->pid;
    }
    struct tracee *tracee = find(tracees, tid);
    if (!tracee) {
        array_push(&tracees->all, (struct tracee){tid, .early = true});
        return false;
    }
    int event = status >> 16;
    if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* stopped by a signal, as it would be without us */
        return false;
    }
    pid_t child = child_of(tid, status);
    if (child) {
        resume(tracees, tracee, 0);
        *stop = (struct tracee_stop){TRACEE_START, adopt(tracees, *tracee, child)};
        return tracees->fates && stop->tracee;
    }
    if (tracees->launch->diversion && diversion_follow(tracees->launch->diversion, tid, status)) {
        stop->tracee = tracee;
        return false;
    }
    tracees->signal = signal_of(status);
    *stop = (struct tracee_stop){event == PTRACE_EVENT_EXEC   ? TRACEE_EXEC
                                 : event == PTRACE_EVENT_EXIT ? TRACEE_EXIT
                                 : event == PTRACE_EVENT_STOP ? TRACEE_START
                                 : tracees->signal            ? TRACEE_SIGNAL
                                                              : TRACEE_SYSCALL,
                                 tracee, (uint64_t)tracees->signal};
    if (stop->event == TRACEE_EXIT)
        ptrace(PTRACE_GETEVENTMSG, tid, 0, &stop->number);
    if (stop->event == TRACEE_EXEC)
        tracee->detour = DETOUR_NONE;
    const struct launch *launch = tracees->launch;
    if (stop->event == TRACEE_EXEC && *launch->preload) {
        preload_keep(tid, launch->preload);
        implant_allocator(tid, launch->preload, launch->allocator, launch->pins);
    }
    return stop->event == TRACEE_SYSCALL ? handle_call(tracees, stop)
                                         : stop->event == TRACEE_EXEC || tracees->fates;
}

static void resume_stopped(struct tracees *tracees)
{
    if (tracees->stopped)
        resume(tracees, find(tracees, tracees->stopped), tracees->signal);
    tracees->stopped = tracees->signal = 0;
}

/* Returns whether the watched descriptor can be read. */
static bool sleep_a_tick(const struct tracees *tracees, uint64_t ns)
{
    struct pollfd events[] = {{tracees->wakeups, POLLIN}, {tracees->watched, POLLIN}};
    uint64_t left = clock_left(tracees->deadline, clock_ns());
    struct timespec limit = clock_timespec(MIN(MIN(left, ns), TICK));
    ppoll(events, COUNT_OF(events), &limit, NULL);
    struct signalfd_siginfo signal;
    if (events[0].revents)
        (void)!read(tracees->wakeups, &signal, sizeof signal);
    return events[1].revents;
}

int tracees_next(struct tracees *tracees, struct tracee_stop *stop)
{
    for (uint64_t now; (now = clock_ns()) < tracees->deadline;) {
        resume_stopped(tracees);
        if (tracees->stop && *tracees->stop)
            return -EINTR;
        if (now - tracees->checked_ns > TICK) {
            if (launch_over_limit(tracees->launch, &tracees->limit))
                return -ENOMEM;
            tracees->checked_ns = clock_ns();
        }
        int status;
        /* Tracees are waited for whatever the flags say; this one leaves our own children out. */
        pid_t tid = waitpid(-1, &status, WNOHANG | __WCLONE);
        if (tid < 0)
            return -ECHILD;
        struct escort *escort = tid ? NULL : tracees->launch->escort;
        struct escort_rest rest = escort ? escort->rests(escort) : (struct escort_rest){0, TICK};
        if (rest.is_over)
            return -EAGAIN;
        tracees->deadline += MIN(rest.waited_ns, UINT64_MAX - tracees->deadline);
        *stop = (struct tracee_stop){TRACEE_READABLE};
        bool wanted = tid ? handle(tracees, tid, status, stop) : sleep_a_tick(tracees, rest.nap_ns);
        tracees->stopped = stop->tracee ? stop->tracee->tid : 0;
        if (wanted)
            return 0;
    }
    return -ETIMEDOUT;
}

void tracees_hold(struct tracees *tracees)
{
    find(tracees, tracees->stopped)->held = true;
    tracees->stopped = tracees->signal = 0;
}

void tracees_release_others(struct tracees *tracees)
{
    resume_stopped(tracees);
    while (tracees->all.count) {
        struct tracee tracee = tracees->all.items[--tracees->all.count];
        int status = 0;
        if (tracee.held)
            continue;
        if (!tracee.early && (ptrace(PTRACE_INTERRUPT, tracee.tid, 0, 0) ||
                              TEMP_FAILURE_RETRY(waitpid(tracee.tid, &status, __WALL)) < 0))
            continue;
        pid_t child = child_of(tracee.tid, status);
        if (child && !find(tracees, child))
            array_push(&tracees->all, (struct tracee){child});
        ptrace(PTRACE_DETACH, tracee.tid, 0, signal_of(status));
    }
}
