#include "forkserver/plain.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/heap/arena.h"
#include "forkserver/routes.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

/* Debug register 7: register 0 is on, for one byte. */
#define WATCH_ALL 0x30001

static size_t debug_register(int number)
{
    return offsetof(struct user, u_debugreg) + (size_t)number * sizeof(uint64_t);
}

/* `condition` is the slot's two bits in debug register 7. */
static bool set_slot(pid_t thread, int slot, uint64_t address, long condition)
{
    long enabled = ptrace(PTRACE_PEEKUSER, thread, debug_register(7), 0);
    long bit = 1L << (2 * slot);
    if (!address)
        return !ptrace(PTRACE_POKEUSER, thread, debug_register(7), enabled & ~bit);
    return !ptrace(PTRACE_POKEUSER, thread, debug_register(slot), address) &&
           !ptrace(PTRACE_POKEUSER, thread, debug_register(7),
                   enabled | bit | condition << (16 + 4 * slot));
}

bool plain_set_breakpoint(pid_t thread, int slot, uint64_t address)
{
    return set_slot(thread, slot, address, 0);
}

bool plain_set_watchpoint(pid_t thread, int slot, uint64_t address)
{
    return set_slot(thread, slot, address, WATCH_ALL >> 16);
}

unsigned plain_slots_hit(pid_t thread)
{
    return (unsigned)ptrace(PTRACE_PEEKUSER, thread, debug_register(6), 0) %
           (1U << PLAIN_BREAKPOINTS);
}

bool plain_has_slots(void)
{
    pid_t child = fork();
    if (!child) {
        if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
            raise(SIGSTOP);
        _exit(0);
    }
    int status = 0;
    /* If that cannot be found out, it is worth trying. */
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || !WIFSTOPPED(status))
        return true;
    bool has_slots = plain_set_watchpoint(child, 0, (uint64_t)&status);
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return has_slots;
}

/* Neither a new thread nor a new program inherits the debug registers. */
static void begin_thread(const struct plain *plain, pid_t thread, bool is_program)
{
    const struct plain_options *options = &plain->options;
    if (options->observer && options->observer->begins)
        options->observer->begins(options->observer->context, thread, is_program);
    if (!options->watch)
        return;
    ptrace(PTRACE_POKEUSER, thread, debug_register(0), options->watch);
    ptrace(PTRACE_POKEUSER, thread, debug_register(7), WATCH_ALL);
}

/* Find the snapshot point, if the run is to follow its program. */
static int choose_point(struct plain *plain, struct bytes input, struct error *error)
{
    const struct plain_options *options = &plain->options;
    if (!options->point && options->chance == CHANCE_REAL)
        return 0;
    plain->startup = (struct startup){&plain->point, options->chance};
    if (options->point) {
        plain->point = *options->point;
        return 0;
    }
    struct snapshot_search search = {options->target, snapshot_sample(input), options->timeout_ns,
                                     options->stop};
    return plain->route->find_point(&plain->point, &search, error);
}

/* Start the timeout when the target turns to its input. Returns whether the stop is dealt with. */
static bool follow_start(struct plain *plain, const struct tracee_stop *stop)
{
    bool had_input = plain->has_input;
    if (stop->event == TRACEE_EXEC)
        array_push(&plain->programs, stop->tracee->tid);
    bool dealt_with = stop->event == TRACEE_SYSCALL;
    if (plain->startup.point) {
        dealt_with |= startup_follow(&plain->startup, &plain->tracees, stop);
        plain->has_input = plain->startup.reached;
    } else {
        if (!had_input && stop->event == TRACEE_SYSCALL)
            plain->has_input = plain->route->takes_input(&plain->launch, false, stop);
        stop->tracee->syscalls = !plain->has_input;
    }
    if (plain->has_input && !had_input) {
        plain->started_ns = clock_ns();
        plain->tracees.deadline = plain->started_ns + plain->options.timeout_ns;
        plain->stillness = (struct stillness){plain->options.timeout_ns, plain->options.hasty};
    } else if (!had_input && stop->event == TRACEE_EXEC) {
        startup_set_deadline(&plain->tracees, plain->options.timeout_ns);
    }
    return dealt_with;
}

int plain_start(struct plain *plain, const struct plain_options *options, struct bytes input,
                struct error *error)
{
    *plain = (struct plain){.options = *options, .input = input, .pipe = -1, .own_status = -1};
    plain->stillness.timeout_ns = options->timeout_ns + START_SECONDS * NS_PER_SECOND;
    plain->route = options->point ? options->point->route : route_of(options->target);
    int code = choose_point(plain, input, error);
    if (code)
        return code;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_system(error, "cannot create a pipe");
    plain->pipe = ends[0];
    fcntl(plain->pipe, F_SETFL, O_NONBLOCK);
    AUTO_CLOSE int far_end = ends[1];
    code = plain->route->launch(&plain->launch, options->target, input, far_end, error);
    if (code)
        return code;
    pid_t pid = plain->launch.pid;
    ptrace(PTRACE_SETOPTIONS, pid, 0, LAUNCH_TRACE_OPTIONS | PTRACE_O_TRACEEXIT);
    begin_thread(plain, pid, true);
    plain->started_ns = clock_ns();
    struct tracee_stop first;
    tracees_begin(&plain->tracees, &plain->launch, options->stop, &first);
    follow_start(plain, &first);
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

static bool conclude_crash(struct plain *plain, const struct ending *ending, int signal)
{
    plain->ending = *ending;
    return conclude(plain, OUTCOME_CRASH, signal);
}

static bool take_signal(struct plain *plain, pid_t thread, int signal)
{
    const struct plain_options *options = &plain->options;
    struct moment now = {0};
    ptrace(PTRACE_GETSIGINFO, thread, 0, &now.signal);
    ptrace(PTRACE_GETREGS, thread, 0, &now.registers);
    if (moment_is_watched_access(&now)) {
        plain->tracees.signal = 0;
        if (options->watch)
            return conclude_crash(plain, &(struct ending){now, signal, {thread}}, signal);
        if (options->observer && options->observer->breaks)
            options->observer->breaks(options->observer->context, thread, &now.registers);
        return false;
    }
    plain->broke_pipe |= signal == SIGPIPE;
    struct ending ending = {now, signal, signal_history_take(&plain->signalled, thread)};
    /* No handler of the target's may hide an access to a guard page. */
    if (signal == SIGSEGV && options->target->allocator && moment_is_fault(&now) &&
        arena_holds((uint64_t)now.signal.si_addr))
        return conclude_crash(plain, &ending, signal);
    signal_history_put(&plain->signalled, &ending.before, &now);
    return false;
}

static bool is_in_program(const struct plain *plain, pid_t thread)
{
    array_each (process, &plain->programs)
        if (tracee_is_thread_of(*process, thread))
            return true;
    return false;
}

static bool is_crash(const struct plain *plain, pid_t thread, int status)
{
    bool first = tracee_is_thread_of(plain->launch.pid, thread);
    if (WIFSIGNALED(status))
        return first || signal_is_error(WTERMSIG(status));
    if (!target_exit_is_crash(plain->options.target, WEXITSTATUS(status)))
        return false;
    AUTO_FREE char *program = tracee_program(thread);
    return first || (plain->has_input && target_heeds_exit_of(program));
}

static bool take_exit(struct plain *plain, pid_t thread, int status)
{
    struct ending ending = {.wait_status = status,
                            .before = signal_history_take(&plain->signalled, thread)};
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (thread == plain->startup.pid && plain->has_input)
        plain->own_status = status;
    if (signal == SIGXFSZ)
        return conclude(plain, OUTCOME_LIMIT, LIMIT_DISK);
    if (!(plain->has_input || is_in_program(plain, thread)) || !ending_find_moment(&ending))
        return false;
    bool crashed = is_crash(plain, thread, status);
    const struct plain_observer *observer = plain->options.observer;
    if (!crashed && observer && observer->ends)
        crashed = observer->ends(observer->context, &ending);
    return crashed && conclude_crash(plain, &ending, signal);
}

static bool take_end(struct plain *plain, int status)
{
    if (WIFEXITED(status))
        return !plain->tracees.all.count && conclude(plain, OUTCOME_EXIT, WEXITSTATUS(status));
    /* It did not kill itself, so the kernel did, for want of memory. */
    if (WTERMSIG(status) == SIGKILL)
        return conclude(plain, OUTCOME_LIMIT, LIMIT_MEMORY);
    struct ending ending = {.wait_status = status, .before = {plain->launch.pid}};
    return conclude_crash(plain, &ending, WTERMSIG(status));
}

static bool take_event(struct plain *plain, const struct tracee_stop *stop)
{
    if (stop->event == TRACEE_END)
        return take_end(plain, plain->tracees.status);
    if (stop->event == TRACEE_READABLE) {
        if (!read_errors(plain))
            plain->tracees.watched = -1;
        return false;
    }
    pid_t thread = stop->tracee->tid;
    bool dealt_with = follow_start(plain, stop);
    const struct plain_observer *observer = plain->options.observer;
    if (observer && observer->stops && observer->stops(observer->context, stop))
        return conclude_crash(plain, &(struct ending){.before = {thread}}, 0);
    if (dealt_with || (stop->event == TRACEE_SIGNAL && !plain->tracees.signal))
        return false;
    if (stop->event == TRACEE_EXEC || stop->event == TRACEE_START)
        begin_thread(plain, thread, stop->event == TRACEE_EXEC);
    if (stop->event == TRACEE_SIGNAL)
        return take_signal(plain, thread, (int)stop->number);
    return stop->event == TRACEE_EXIT && take_exit(plain, thread, (int)stop->number);
}

static struct run_result expected_of(const struct plain *plain)
{
    struct run_result expected = plain->result;
    if (expected.outcome == OUTCOME_EXIT && plain->own_status >= 0) {
        bool exited = WIFEXITED(plain->own_status);
        expected.outcome = exited ? OUTCOME_EXIT : OUTCOME_CRASH;
        expected.status = exited ? WEXITSTATUS(plain->own_status) : WTERMSIG(plain->own_status);
    }
    if (plain->left_waiting && plain->own_status < 0)
        expected.status = 0;
    expected.output_hash = plain->startup.traced.output_hash;
    return expected;
}

static bool is_comparable(const struct plain *plain)
{
    int status = plain->own_status;
    bool wrapped = plain->startup.pid != plain->launch.pid;
    bool killed = status >= 0 && WIFSIGNALED(status) && !signal_is_error(WTERMSIG(status));
    bool cut_short = plain->broke_pipe || killed || (status < 0 && !plain->options.target->lingers);
    return plain->has_input && !(wrapped && plain->result.outcome == OUTCOME_EXIT && cut_short);
}

static int next_event(struct plain *plain, struct tracee_stop *stop)
{
    bool may_rest =
        plain->tracees.status >= 0 || (plain->options.target->lingers && plain->has_input);
    may_rest &= !plain->launch.escort; /* which says so itself */
    return may_rest ? stillness_next(&plain->stillness, &plain->tracees, stop)
                    : tracees_next(&plain->tracees, stop);
}

/* All that are left can only wait, if there are any. */
static void take_rest(struct plain *plain)
{
    int status = plain->tracees.status;
    conclude(plain, OUTCOME_EXIT, status < 0 ? 0 : WEXITSTATUS(status));
    plain->result.idle = status < 0;
    plain->left_waiting = plain->tracees.all.count;
}

static int await_result(struct plain *plain, struct error *error)
{
    struct tracee_stop stop;
    int code;
    while (!(code = next_event(plain, &stop)) && !take_event(plain, &stop))
        continue;
    if (code == -EAGAIN || (code == -ECHILD && plain->tracees.status >= 0))
        take_rest(plain);
    else if (code == -EINTR || code == -ECHILD)
        return error_set(error, code, code == -EINTR ? "interrupted" : "lost track of the target");
    if (code == -ETIMEDOUT)
        conclude(plain, OUTCOME_TIMEOUT, 0);
    /* A program may well fail or crash when the disk is full. */
    if (code == -ENOMEM || launch_over_limit(&plain->launch, &plain->tracees.limit))
        conclude(plain, OUTCOME_LIMIT, (int)plain->tracees.limit);
    plain->expected = expected_of(plain);
    plain->comparable = is_comparable(plain);
    plain->whole_output =
        !plain->tracees.all.count || (code == -EAGAIN && plain->stillness.is_final);
    /* Enough to empty the pipe; other threads may go on writing for ever. */
    for (int i = 0; i < 4 && read_errors(plain); i++)
        continue;
    return 0;
}

int plain_wait(struct plain *plain, struct error *error)
{
    const struct plain_options options = plain->options;
    int code = await_result(plain, error);
    if (code == -EINTR || target_changes(options.target) == plain->launch.changes)
        return code;
    /* The target was rebuilt during the run. */
    plain_stop(plain);
    code = plain_start(plain, &options, plain->input, error);
    return code ? code : plain_wait(plain, error);
}

void plain_stop(struct plain *plain)
{
    if (plain->tracees.launch)
        tracees_end(&plain->tracees);
    startup_end(&plain->startup);
    launch_stop(&plain->launch);
    file_cleanup(&plain->pipe);
    array_free(&plain->programs);
    array_free(&plain->signalled);
}
