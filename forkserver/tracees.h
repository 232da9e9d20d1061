/* tracees.h: follows every thread of a launch under ptrace, from event to event. */
#pragma once
#include <signal.h>

#include "forkserver/common/syscall_table.h"
#include "forkserver/launch.h"
#include "util/array.h"

struct tracee {
    pid_t tid;
    size_t image;  /* the caller's number for what it runs; children inherit it */
    bool syscalls; /* stop at its system calls; children inherit it */
    bool returns;  /* set at a system call to get its TRACEE_RETURN */
    size_t depth;  /* how many ancestors it has in the launch */
    bool in_call;  /* `call` has been entered, and has not returned */
    struct call call;
    bool held; /* by tracees_hold() */

    /* Private. */
    bool early; /* it has stopped before its parent told of it */
    enum {
        DETOUR_NONE,
        DETOUR_BEGUN, /* it is in `call`, with an argument of ours */
        DETOUR_ENDED, /* and is to get its own back before it goes on */
    } detour;
};

struct tracees {
    const struct launch *launch;
    const volatile sig_atomic_t *stop;
    uint64_t deadline; /* by clock_ns() */
    int status;        /* once the launch's first process has ended, its wait status; else -1 */
    enum limit limit;  /* after -ENOMEM */
    bool fates;        /* set to get the events from TRACEE_START on */
    int watched;       /* -1, or set to a descriptor to get TRACEE_READABLE for */
    ARRAY(struct tracee) all;
    pid_t stopped;
    int signal; /* to deliver when that goes on */
    int wakeups;
    uint64_t begun_ns, checked_ns;
    sigset_t mask;
};

enum tracee_event {
    TRACEE_EXEC,
    TRACEE_SYSCALL, /* about to make one */
    TRACEE_RETURN,  /* from it */
    TRACEE_READABLE,
    TRACEE_START,  /* a new thread or process */
    TRACEE_SIGNAL, /* about to be delivered; `number` says which */
    TRACEE_EXIT,   /* on its way out, if PTRACE_O_TRACEEXIT is set; `number` is its wait status */
    TRACEE_END,    /* the first process is gone */
};

struct tracee_stop {
    enum tracee_event event;
    struct tracee *tracee; /* valid until the next call; NULL if the event has none */
    uint64_t number;
    struct call call; /* for TRACEE_SYSCALL */
};

/* Begin with a launch that has just started. `first` gets its exec event. `stop` may be NULL. */
void tracees_begin(struct tracees *tracees, const struct launch *launch,
                   const volatile sig_atomic_t *stop, struct tracee_stop *first);

/* Let the tracee of the last event go on, and wait for the next. Gives -ECHILD when all have
 * ended, -ETIMEDOUT at the deadline, -ENOMEM past a limit of the launch, -EAGAIN when its escort
 * ends the run, and -EINTR. */
int tracees_next(struct tracees *tracees, struct tracee_stop *stop);

/* The tracee of the last event stays stopped for good. */
void tracees_hold(struct tracees *tracees);
/* Detach from all but those. */
void tracees_release_others(struct tracees *tracees);

void tracees_end(struct tracees *tracees);
