/* plain.h: one run of the target as it is, with no agent and no translation. It is confined and
 * held to the limits, and ptrace stops it where it crashes.
 *
 * A crash is the death of the first process by a signal, the death of any other by a fault or
 * abort(), or an exit with the crash exit code: a parent that lives on does not hide one. An
 * observer may find a crash in other ends as well. Until the input is touched forks do not count,
 * since some try out the processor.
 *
 * The run goes on until the first process has ended, and all others have too or can only wait. For
 * a target that lingers, it is enough that all can only wait. */
#pragma once
#include "forkserver/ending.h"
#include "forkserver/sandbox/tree.h"
#include "forkserver/startup.h"
#include "forkserver/stillness.h"

#define PLAIN_ERRORS_KEPT (32 * KIB)

/* Is shown threads while they are stopped. Any of its functions may be NULL. */
struct plain_observer {
    void *context;
    /* A thread or process is about to run, or with `is_program` has called execve(). */
    void (*begins)(void *context, pid_t thread, bool is_program);
    /* A thread has reached what plain_set_breakpoint() was given. */
    void (*breaks)(void *context, pid_t thread, const struct user_regs_struct *registers);
    /* A program ends in a way that is no crash in itself. Returns whether it is one. */
    bool (*ends)(void *context, const struct ending *ending);
    /* Sees each stop of a thread, and may ask for its system calls or take its signal away. Returns
     * whether the wait is to end there, as for a crash. */
    bool (*stops)(void *context, const struct tracee_stop *stop);
};

struct plain_options {
    const struct target *target;
    uint64_t timeout_ns;               /* from its first use of the input on */
    const volatile sig_atomic_t *stop; /* NULL, or a flag that ends the wait with -EINTR */
    uint64_t watch; /* 0, or a byte: an access to it is a crash by SIGTRAP, just afterwards */
    const struct plain_observer *observer; /* or NULL */
    bool hasty;                            /* see stillness.h */

    /* With either of these, the program of the snapshot point is followed call by call. It has the
     * clock and random bytes of `chance`, and its own sandbox has no effect, as in a worker.
     * Without `point`, another run has to find that first. */
    uint64_t chance;
    const struct snapshot_point *point;
};

struct plain {
    struct run_result result;
    /* The end of what the target wrote to standard error, with spaces for NULs. */
    char errors[2 * PLAIN_ERRORS_KEPT + 1];

    /* If the program of the snapshot point was followed: what a worker's run should give, with its
     * output hash. That is how this program ended, unless the run as a whole did not exit. */
    struct run_result expected;
    bool broke_pipe;   /* some process has had a SIGPIPE */
    bool comparable;   /* it came to its input, and no other program of the command cut it short */
    bool whole_output; /* no process would have written more */

    pid_list programs; /* the processes that have called execve(), once for each call */

    bool left_waiting; /* it exited, with processes left that could only wait */

    /* For a crash. The thread stays stopped, with its memory in place. */
    struct ending ending;

    /* Private. */
    struct plain_options options;
    struct bytes input;
    const struct route *route;
    struct launch launch;
    struct tracees tracees;
    struct snapshot_point point;
    struct startup startup;
    bool has_input; /* it has turned to its input */
    int own_status; /* the wait status of the followed program, or -1 */
    signal_histories signalled;
    struct stillness stillness;
    int pipe;
    size_t errors_size;
    uint64_t started_ns;
};

/* Start the run. `plain` must not move, and `input` is borrowed. Call plain_stop() even after a
 * failure. */
int plain_start(struct plain *plain, const struct plain_options *options, struct bytes input,
                struct error *error);
/* Wait for its result. After an access to the watched byte, another call lets it go on. */
int plain_wait(struct plain *plain, struct error *error);
void plain_stop(struct plain *plain);

#define PLAIN_BREAKPOINTS 4
/* Have a stopped thread call the observer at `address`, or with 0 no longer. Each thread has its
 * own slots, and a new one starts with none in use. Not for a run with a watched byte. Returns
 * whether the machine can do it. */
bool plain_set_breakpoint(pid_t thread, int slot, uint64_t address);
/* The same for just after each read or write of the byte at `address`. A slot serves for only one
 * of the two. */
bool plain_set_watchpoint(pid_t thread, int slot, uint64_t address);
/* A bit for each slot that has caused the last such stop. */
unsigned plain_slots_hit(pid_t thread);
/* Whether this machine has such slots, which some virtual ones do not. */
bool plain_has_slots(void);
