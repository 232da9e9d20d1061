#include "fuzz/crash/probe.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/plain.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define TURN_NS (50 * NS_PER_MS)
/* On a busy machine, a turn takes longer by the clock. */
#define LONGEST_TURN_NS NS_PER_SECOND
#define STOP_NS         (2 * NS_PER_SECOND)
#define LOOK_NS         (5 * NS_PER_MS)

#define BREAKPOINT 0xcc
#define REPLACED   0x100

struct thread_state {
    char letter; /* as in ps; 0 if it is gone */
    uint64_t busy_ns, resident;
};

/* The fields of /proc/PID/stat. */
enum {
    FIELD_STATE = 3,
    FIELD_USER_TICKS = 14,
    FIELD_SYSTEM_TICKS,
    FIELD_RESIDENT_PAGES = 24,
};

static struct thread_state state_of(pid_t thread)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/task/%d/stat", thread, thread);
    AUTO_FREE char *text = NULL;
    char *rest =
        file_read(path, 64 * KIB, &text, NULL, &(struct error){0}) ? NULL : strrchr(text, ')');
    if (!rest || strlen(rest) < strlen(") R"))
        return (struct thread_state){0};
    char letter = rest[2];
    rest += strlen(") R");
    uint64_t fields[FIELD_RESIDENT_PAGES + 1];
    for (size_t i = FIELD_STATE + 1; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(rest, &rest, 10);
    uint64_t ticks = fields[FIELD_USER_TICKS] + fields[FIELD_SYSTEM_TICKS];
    return (struct thread_state){letter, ticks * NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK),
                                 fields[FIELD_RESIDENT_PAGES] * (uint64_t)getpagesize()};
}

uint64_t probe_resident(const struct probe *probe)
{
    return state_of(probe->thread).resident;
}

/* Of those at work, the one that has done most. If all wait, the last descendant, for which the
 * others are likely to be waiting. */
static pid_t choose_thread(const struct tracees *tracees)
{
    pid_t chosen = 0;
    uint64_t best = 0;
    array_each (tracee, &tracees->all) {
        struct thread_state state = state_of(tracee->tid);
        if (tracee->early || !state.letter || state.letter == 'Z')
            continue;
        uint64_t score = state.letter == 'S' ? 1 + tracee->depth : NS_PER_SECOND + state.busy_ns;
        if (score > best) {
            best = score;
            chosen = tracee->tid;
        }
    }
    return chosen;
}

/* SIGCHLD is blocked while there are tracees. Returns whether it has stopped in time. */
static bool await_stop(struct probe *probe, uint64_t ns, int *status)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    uint64_t end = clock_ns() + ns;
    pid_t got;
    while (!(got = waitpid(probe->thread, status, WNOHANG | __WALL))) {
        if (clock_ns() >= end)
            return false;
        sigtimedwait(&child, NULL, &(struct timespec){0, NS_PER_MS});
    }
    probe->lost = got < 0 || !WIFSTOPPED(*status) || *status >> 16 == PTRACE_EVENT_EXIT ||
                  *status >> 16 == PTRACE_EVENT_EXEC;
    if (!probe->lost)
        probe->registers = tracee_registers(probe->thread);
    return !probe->lost;
}

static void write_byte(const struct probe *probe, uint64_t address, uint8_t byte)
{
    (void)!pwrite(probe->memory, &byte, 1, (off_t)address);
}

/* Deal with a stop. Returns the breakpoint that caused it, or 0. */
static uint64_t take_stop(struct probe *probe, int status)
{
    int signal = status >> 16 || WSTOPSIG(status) & 0x80 ? 0 : WSTOPSIG(status);
    uint64_t address = probe->registers.rip - 1;
    uint64_t *planted = signal == SIGTRAP ? table_find(&probe->planted, address) : NULL;
    if (!planted) {
        probe->signal = signal;
        probe->lost = signal_is_error(signal);
        return 0;
    }
    probe->registers.rip = address;
    ptrace(PTRACE_SETREGS, probe->thread, 0, &probe->registers);
    /* The thread may have reached it just before it was taken away. */
    if (!(*planted & REPLACED))
        return 0;
    *planted &= ~(uint64_t)REPLACED;
    write_byte(probe, address, (uint8_t)*planted);
    return address;
}

static void halt(struct probe *probe)
{
    int status;
    ptrace(PTRACE_INTERRUPT, probe->thread, 0, 0);
    if (await_stop(probe, STOP_NS, &status))
        take_stop(probe, status);
    else
        probe->lost = true;
}

bool probe_open(struct probe *probe, struct tracees *tracees)
{
    if (tracees->stopped)
        ptrace(PTRACE_CONT, tracees->stopped, 0, tracees->signal);
    *probe = (struct probe){choose_thread(tracees), .memory = -1};
    tracees->stopped = probe->thread;
    tracees->signal = 0;
    if (!probe->thread)
        return false;
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", probe->thread);
    probe->memory = open(path, O_RDWR | O_CLOEXEC);
    halt(probe);
    return !probe->lost;
}

void probe_plant(struct probe *probe, uint64_t address)
{
    uint8_t byte;
    if (pread(probe->memory, &byte, 1, (off_t)address) != 1 || byte == BREAKPOINT)
        return;
    if (!table_find(&probe->planted, address))
        array_push(&probe->addresses, address);
    *table_slot(&probe->planted, address) = byte | REPLACED;
    write_byte(probe, address, BREAKPOINT);
}

void probe_clear(struct probe *probe)
{
    array_each (address, &probe->addresses) {
        uint64_t *planted = table_find(&probe->planted, *address);
        if (*planted & REPLACED)
            write_byte(probe, *address, (uint8_t)*planted);
        *planted &= ~(uint64_t)REPLACED;
    }
}

void probe_close(struct probe *probe)
{
    probe_clear(probe);
    table_free(&probe->planted);
    array_free(&probe->addresses);
    file_cleanup(&probe->memory);
}

void probe_begin_turn(struct probe *probe)
{
    probe->began_ns = clock_ns();
    probe->began_busy_ns = state_of(probe->thread).busy_ns;
}

static bool is_turn_over(const struct probe *probe)
{
    uint64_t passed = clock_ns() - probe->began_ns;
    if (passed < TURN_NS || passed > LONGEST_TURN_NS)
        return passed >= TURN_NS;
    struct thread_state state = state_of(probe->thread);
    return state.letter != 'R' || state.busy_ns - probe->began_busy_ns >= TURN_NS;
}

static void resume(struct probe *probe, enum __ptrace_request how)
{
    ptrace(how, probe->thread, 0, probe->signal);
    probe->signal = 0;
}

uint64_t probe_run(struct probe *probe)
{
    while (!probe->lost && clock_ns() - probe->began_ns < LONGEST_TURN_NS) {
        resume(probe, PTRACE_CONT);
        int status;
        while (!await_stop(probe, LOOK_NS, &status)) {
            if (probe->lost)
                return 0;
            if (is_turn_over(probe)) {
                halt(probe);
                return 0;
            }
        }
        uint64_t address = take_stop(probe, status);
        if (address)
            return address;
    }
    return 0;
}

void probe_step(struct probe *probe)
{
    int status;
    resume(probe, PTRACE_SINGLESTEP);
    if (!await_stop(probe, STOP_NS, &status))
        probe->lost = true;
}
