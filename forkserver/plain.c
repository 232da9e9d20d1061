#include "forkserver/plain.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/heap/arena.h"
#include "util/clock.h"
#include "util/file.h"

/* Debug register 7: register 0 is on, for one byte. */
#define WATCH_WRITES 0x10001
#define WATCH_ALL    0x30001

struct signalled {
    pid_t thread;
    struct moment last, fault;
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

bool moment_is_watched_access(const struct moment *moment)
{
    return moment->signal.si_signo == SIGTRAP && moment->signal.si_code == TRAP_HWBKPT;
}

/* Neither a new thread nor a new program inherits the debug registers. */
static void set_watch(const struct plain *plain, pid_t thread)
{
    if (!plain->options.watch)
        return;
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, u_debugreg[0]), plain->options.watch);
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, u_debugreg[7]),
           plain->options.watch_reads ? WATCH_ALL : WATCH_WRITES);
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
    pid_t pid = plain->launch.pid;
    ptrace(PTRACE_SETOPTIONS, pid, 0, LAUNCH_TRACE_OPTIONS | PTRACE_O_TRACEEXIT);
    set_watch(plain, pid);
    plain->started_ns = clock_ns();
    tracees_begin(&plain->tracees, &plain->launch, options->stop, &(struct tracee_stop){0});
    plain->tracees.deadline = plain->started_ns + options->timeout_ns;
    plain->tracees.fates = true;
    plain->tracees.watched = plain->pipe;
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

static bool conclude_crash(struct plain *plain, const struct signalled *thread, int signal)
{
    plain->thread = thread->thread;
    plain->death = thread->last;
    plain->fault = thread->fault;
    return conclude(plain, OUTCOME_CRASH, signal);
}

/* Take a thread's record off the list. */
static struct signalled recall(struct plain *plain, pid_t id)
{
    array_each (thread, &plain->signalled)
        if (thread->thread == id) {
            struct signalled found = *thread;
            *thread = plain->signalled.items[--plain->signalled.count];
            return found;
        }
    return (struct signalled){id};
}

static bool take_signal(struct plain *plain, pid_t id, int signal)
{
    struct signalled thread = recall(plain, id);
    struct moment *now = &thread.last;
    if (moment_is_fault(now))
        thread.fault = *now;
    ptrace(PTRACE_GETSIGINFO, id, 0, &now->signal);
    ptrace(PTRACE_GETREGS, id, 0, &now->registers);
    if (moment_is_watched_access(now)) {
        plain->tracees.signal = 0;
        return conclude_crash(plain, &thread, signal);
    }
    array_push(&plain->signalled, thread);
    /* No handler of the target's may hide an access to a guard page. */
    return signal == SIGSEGV && plain->options.target->allocator && moment_is_fault(now) &&
           arena_holds((uint64_t)now->signal.si_addr) && conclude_crash(plain, &thread, signal);
}

static bool is_thread_of(pid_t process, pid_t thread)
{
    return tgkill(process, thread, 0) == 0;
}

static bool is_in_program(const struct plain *plain, pid_t thread)
{
    array_each (process, &plain->programs)
        if (is_thread_of(*process, thread))
            return true;
    return false;
}

/* Every thread of a dying process comes here, and only the one that caused it counts. */
static bool take_exit(struct plain *plain, pid_t id, int status)
{
    struct signalled thread = recall(plain, id);
    bool first = is_thread_of(plain->launch.pid, id);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal == SIGXFSZ)
        return conclude(plain, OUTCOME_LIMIT, LIMIT_DISK);
    if (signal && signal != SIGKILL)
        return thread.last.signal.si_signo == signal &&
               (first ||
                ((is_fault_signal(signal) || signal == SIGABRT) && is_in_program(plain, id))) &&
               conclude_crash(plain, &thread, signal);
    thread = (struct signalled){id};
    ptrace(PTRACE_GETREGS, id, 0, &thread.last.registers);
    unsigned long long call = thread.last.registers.orig_rax;
    bool crashed = signal ? call == SYS_kill || call == SYS_tkill || call == SYS_tgkill
                          : call == SYS_exit_group &&
                                target_exit_is_crash(plain->options.target, WEXITSTATUS(status));
    return first && crashed && conclude_crash(plain, &thread, signal);
}

static bool take_end(struct plain *plain, int status)
{
    if (WIFEXITED(status))
        return conclude(plain, OUTCOME_EXIT, WEXITSTATUS(status));
    /* It did not kill itself, so the kernel did, for want of memory. */
    if (WTERMSIG(status) == SIGKILL)
        return conclude(plain, OUTCOME_LIMIT, LIMIT_MEMORY);
    return conclude_crash(plain, &(struct signalled){plain->launch.pid}, WTERMSIG(status));
}

static bool take_event(struct plain *plain, const struct tracee_stop *stop)
{
    switch (stop->event) {
    case TRACEE_EXEC:
        array_push(&plain->programs, stop->tracee->tid);
        __attribute__((fallthrough));
    case TRACEE_START:
        set_watch(plain, stop->tracee->tid);
        return false;
    case TRACEE_SIGNAL:
        return take_signal(plain, stop->tracee->tid, (int)stop->number);
    case TRACEE_EXIT:
        return take_exit(plain, stop->tracee->tid, (int)stop->number);
    case TRACEE_END:
        return take_end(plain, plain->tracees.status);
    default:
        if (!read_errors(plain))
            plain->tracees.watched = -1;
        return false;
    }
}

int plain_wait(struct plain *plain, struct error *error)
{
    struct tracee_stop stop;
    int code;
    while (!(code = tracees_next(&plain->tracees, &stop)) && !take_event(plain, &stop))
        continue;
    if (code == -EINTR || code == -ECHILD)
        return error_set(error, code, code == -EINTR ? "interrupted" : "lost track of the target");
    if (code == -ETIMEDOUT)
        conclude(plain, OUTCOME_TIMEOUT, 0);
    /* A program may well fail or crash when the disk is full. */
    if (code == -ENOMEM || launch_over_limit(&plain->launch, &plain->tracees.limit))
        conclude(plain, OUTCOME_LIMIT, (int)plain->tracees.limit);
    /* Enough to empty the pipe; other threads may go on writing for ever. */
    for (int i = 0; i < 4 && read_errors(plain); i++)
        continue;
    return 0;
}

void plain_stop(struct plain *plain)
{
    if (plain->tracees.launch)
        tracees_end(&plain->tracees);
    launch_stop(&plain->launch);
    file_cleanup(&plain->pipe);
    array_free(&plain->programs);
    array_free(&plain->signalled);
}
