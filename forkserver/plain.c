#include "forkserver/plain.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/heap/arena.h"
#include "forkserver/sandbox.h"
#include "util/clock.h"
#include "util/file.h"

#define LIMIT_CHECK_MS 10
/* Debug register 7: register 0 is on, for writes to one byte. */
#define WATCH_WRITES 0x10001

struct plain_thread {
    pid_t id;
    bool in_program; /* its process has called execve(), so it is no mere fork */
    struct moment signalled, fault;
};

static bool is_fault_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGTRAP;
}

bool moment_is_fault(const struct moment *moment)
{
    return is_fault_signal(moment->signal.si_signo) && moment->signal.si_code > 0;
}

/* Neither a new thread nor a new program inherits the debug registers. */
static void set_watch(const struct plain *plain, pid_t thread)
{
    if (!plain->options.watch)
        return;
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, u_debugreg[0]), plain->options.watch);
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, u_debugreg[7]), WATCH_WRITES);
}

int plain_start(struct plain *plain, const struct plain_options *options, struct bytes input,
                struct error *error)
{
    *plain = (struct plain){.options = *options, .pipe = -1};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_system(error, "cannot create a pipe");
    plain->pipe = ends[0];
    fcntl(plain->pipe, F_SETFL, O_NONBLOCK);
    AUTO_CLOSE int far_end = ends[1];
    int code = launch_start_capturing(&plain->launch, options->target, input, far_end, error);
    if (code)
        return code;
    plain->thread = plain->launch.pid;
    array_push(&plain->threads, (struct plain_thread){plain->thread, true});
    ptrace(PTRACE_SETOPTIONS, plain->thread, 0, LAUNCH_TRACE_OPTIONS | PTRACE_O_TRACEEXIT);
    set_watch(plain, plain->thread);
    plain->started_ns = clock_ns();
    return 0;
}

/* Returns whether there was anything to read. */
static bool read_errors(struct plain *plain)
{
    if (plain->errors_size > PLAIN_ERRORS_KEPT) {
        memmove(plain->errors, plain->errors + plain->errors_size - PLAIN_ERRORS_KEPT,
                PLAIN_ERRORS_KEPT);
        plain->errors_size = PLAIN_ERRORS_KEPT;
    }
    char *end = plain->errors + plain->errors_size;
    ssize_t got = read(plain->pipe, end, PLAIN_ERRORS_KEPT);
    size_t size = (size_t)MAX(got, 0);
    if (plain->options.target->show_output)
        file_write_all(STDERR_FILENO, (struct bytes){(const uint8_t *)end, size});
    for (char *nul = end; (nul = memchr(nul, '\0', (size_t)(end + size - nul)));)
        *nul = ' ';
    end[size] = '\0';
    plain->errors_size += size;
    return size;
}

/* This and the next functions return whether the run has its result. */
static bool conclude(struct plain *plain, enum outcome outcome, int status)
{
    plain->result = (struct run_result){outcome, status, clock_ns() - plain->started_ns};
    return true;
}

static bool conclude_crash(struct plain *plain, const struct plain_thread *thread, int signal,
                           const struct moment *death)
{
    plain->thread = thread->id;
    plain->death = *death;
    plain->fault = thread->fault;
    return conclude(plain, OUTCOME_CRASH, signal);
}

static bool take_signal(struct plain *plain, struct plain_thread *thread, int signal)
{
    struct moment *now = &thread->signalled;
    if (moment_is_fault(now))
        thread->fault = *now;
    ptrace(PTRACE_GETSIGINFO, thread->id, 0, &now->signal);
    ptrace(PTRACE_GETREGS, thread->id, 0, &now->registers);
    bool watched = signal == SIGTRAP && now->signal.si_code == TRAP_HWBKPT;
    /* No handler of the target's may hide an access to a guard page. */
    bool guarded = signal == SIGSEGV && plain->options.target->check_heap && moment_is_fault(now) &&
                   arena_holds((uint64_t)now->signal.si_addr);
    if (watched || guarded)
        return conclude_crash(plain, thread, signal, now);
    ptrace(PTRACE_CONT, thread->id, 0, signal);
    return false;
}

static bool is_thread_of(pid_t process, pid_t thread)
{
    return tgkill(process, thread, 0) == 0;
}

/* Every thread of a dying process comes here, and only the one that caused it counts. */
static bool take_exit(struct plain *plain, struct plain_thread *thread, int status)
{
    struct moment now = {0};
    ptrace(PTRACE_GETREGS, thread->id, 0, &now.registers);
    unsigned long long call = now.registers.orig_rax;
    bool first = is_thread_of(plain->launch.pid, thread->id);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (!signal)
        return first && call == SYS_exit_group &&
               target_exit_is_crash(plain->options.target, WEXITSTATUS(status)) &&
               conclude_crash(plain, thread, 0, &now);
    if (signal == SIGKILL)
        return first && (call == SYS_kill || call == SYS_tkill || call == SYS_tgkill) &&
               conclude_crash(plain, thread, signal, &now);
    if (signal == SIGXFSZ)
        return conclude(plain, OUTCOME_LIMIT, LIMIT_DISK);
    bool counts = first || (thread->in_program && (is_fault_signal(signal) || signal == SIGABRT));
    return counts && thread->signalled.signal.si_signo == signal &&
           conclude_crash(plain, thread, signal, &thread->signalled);
}

static bool take_end(struct plain *plain, int status)
{
    if (WIFEXITED(status))
        return conclude(plain, OUTCOME_EXIT, WEXITSTATUS(status));
    /* It did not kill itself, so the kernel did, for want of memory. */
    if (WTERMSIG(status) == SIGKILL)
        return conclude(plain, OUTCOME_LIMIT, LIMIT_MEMORY);
    return conclude(plain, OUTCOME_CRASH, WTERMSIG(status));
}

static bool take_stop(struct plain *plain, struct plain_thread *thread, int status)
{
    int event = status >> 16;
    if (!event)
        return take_signal(plain, thread, WSTOPSIG(status));
    pid_t id = thread->id;
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, id, 0, &message);
    if (event == PTRACE_EVENT_EXIT && take_exit(plain, thread, (int)message))
        return true;
    if (event == PTRACE_EVENT_EXEC)
        *thread = (struct plain_thread){id, true};
    if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_STOP)
        set_watch(plain, id);
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) {
        bool in_program = thread->in_program && event == PTRACE_EVENT_CLONE;
        array_push(&plain->threads, (struct plain_thread){(pid_t)message, in_program});
    }
    bool stopped_itself = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    ptrace(stopped_itself ? PTRACE_LISTEN : PTRACE_CONT, id, 0, 0);
    return false;
}

/* Each thread is asked by its id, because the caller has other children. */
static bool take_events(struct plain *plain)
{
    for (size_t i = 0; i < plain->threads.count; i++) {
        struct plain_thread *thread = &plain->threads.items[i];
        int status;
        pid_t got = waitpid(thread->id, &status, WNOHANG | __WALL);
        if (got > 0 && WIFSTOPPED(status)) {
            if (take_stop(plain, thread, status))
                return true;
        } else if (got == plain->launch.pid) {
            return take_end(plain, status);
        } else if (got) {
            *thread = plain->threads.items[--plain->threads.count];
            i--;
        }
        if (plain->threads.count > SANDBOX_THREAD_LIMIT)
            return conclude(plain, OUTCOME_LIMIT, LIMIT_PROCESSES);
    }
    return false;
}

static bool check_limits(struct plain *plain)
{
    enum limit limit;
    return launch_over_limit(&plain->launch, &limit) && conclude(plain, OUTCOME_LIMIT, (int)limit);
}

static int follow(struct plain *plain, int children, struct error *error)
{
    struct pollfd events[] = {{children, POLLIN}, {plain->pipe, POLLIN}};
    uint64_t checked = clock_ns();
    while (!take_events(plain)) {
        if (plain->options.stop && *plain->options.stop)
            return error_set(error, -EINTR, "interrupted");
        uint64_t now = clock_ns();
        if (now - checked >= LIMIT_CHECK_MS * NS_PER_MS) {
            checked = now;
            if (check_limits(plain))
                return 0;
        }
        if (now - plain->started_ns > plain->options.timeout_ns) {
            conclude(plain, OUTCOME_TIMEOUT, 0);
            return 0;
        }
        poll(events, COUNT_OF(events), LIMIT_CHECK_MS);
        struct signalfd_siginfo signal;
        while (read(children, &signal, sizeof signal) > 0)
            continue;
        if (events[1].revents && !read_errors(plain))
            events[1].fd = -1;
    }
    /* A program may well fail or crash when the disk is full. */
    if (plain->result.outcome != OUTCOME_LIMIT)
        check_limits(plain);
    return 0;
}

int plain_wait(struct plain *plain, struct error *error)
{
    sigset_t ended, before;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    AUTO_CLOSE int children = signalfd(-1, &ended, SFD_NONBLOCK | SFD_CLOEXEC);
    if (children < 0)
        return error_system(error, "cannot wait for the target");
    sigprocmask(SIG_BLOCK, &ended, &before);
    ptrace(PTRACE_CONT, plain->thread, 0, 0);
    int code = follow(plain, children, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    /* Enough to empty the pipe; other threads may go on writing for ever. */
    for (int i = 0; i < 4 && read_errors(plain); i++)
        continue;
    return code;
}

void plain_stop(struct plain *plain)
{
    launch_stop(&plain->launch);
    file_cleanup(&plain->pipe);
    array_free(&plain->threads);
}
