/* plain.h: one run of the target as it is, with no agent and no translation. It is confined and
 * held to the limits, and ptrace stops it where it crashes.
 *
 * A crash is the death of the first process by a signal or by the crash exit code, or the death by
 * a fault or abort() of any program that it starts: a wrapper script does not hide one. */
#pragma once
#include <signal.h>
#include <sys/user.h>

#include "forkserver/sandbox/tree.h"
#include "forkserver/tracees.h"

#define PLAIN_ERRORS_KEPT (32 * KIB)

struct plain_options {
    const struct target *target;
    uint64_t timeout_ns;
    const volatile sig_atomic_t *stop; /* NULL, or a flag that ends the wait with -EINTR */
    uint64_t watch;   /* 0, or a byte: a write to it is a crash by SIGTRAP, just after the write */
    bool watch_reads; /* and so is a read */
};

/* One thread at one moment. */
struct moment {
    siginfo_t signal; /* zero if there was none */
    struct user_regs_struct registers;
};

struct plain {
    struct run_result result;
    /* The end of what the target wrote to standard error, with spaces for NULs. */
    char errors[2 * PLAIN_ERRORS_KEPT + 1];

    /* For a crash: the thread, which stays stopped with its memory in place. */
    pid_t thread;
    struct moment death;
    struct moment fault; /* the last fault before that, which a handler took; or zero */

    /* Private. */
    struct plain_options options;
    struct launch launch;
    struct tracees tracees;
    pid_list programs; /* the processes that have called execve(), and so are no mere forks */
    ARRAY(struct signalled) signalled; /* the living threads that have had a signal */
    int pipe;
    size_t errors_size;
    uint64_t started_ns;
};

/* Start the run. `plain` must not move. Call plain_stop() even after a failure. */
int plain_start(struct plain *plain, const struct plain_options *options, struct bytes input,
                struct error *error);
/* Wait for its result. After an access to the watched byte, another call lets it go on. */
int plain_wait(struct plain *plain, struct error *error);
void plain_stop(struct plain *plain);

/* Whether the processor raised this signal at an instruction. */
bool moment_is_fault(const struct moment *moment);
/* Whether it did so for the watched byte. */
bool moment_is_watched_access(const struct moment *moment);
