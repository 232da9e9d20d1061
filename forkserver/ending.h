/* ending.h: how a thread under ptrace comes to its end, and the signals that it had before. */
#pragma once
#include <signal.h>
#include <sys/user.h>

#include "util/array.h"

/* One thread at one moment. */
struct moment {
    siginfo_t signal; /* zero if there was none */
    struct user_regs_struct registers;
};

#define SIGNALS_KEPT 16

/* The last signals that one thread was given, oldest first. */
struct signal_history {
    pid_t thread;
    size_t count;
    struct moment moments[SIGNALS_KEPT];
};

/* A thread that is ending its process, by an exit or by a signal. */
struct ending {
    struct moment moment;
    int wait_status;
    struct signal_history before; /* which thread, and the signals that it outlived */
};

/* Those of the living threads that have had a signal. */
typedef ARRAY(struct signal_history) signal_histories;

/* Take a thread's history off the list. It is empty if there was none. */
struct signal_history signal_history_take(signal_histories *all, pid_t thread);
/* Put it back, with `now` added. */
void signal_history_put(signal_histories *all, struct signal_history *history,
                        const struct moment *now);

/* Every thread of a dying process stops on its way out. Returns whether this one is the cause, and
 * if so fills in the moment. */
bool ending_find_moment(struct ending *ending);

/* Whether a program gets this signal for an error of its own: a fault or abort(). */
bool signal_is_error(int signal);
/* Whether the processor raised this signal at an instruction. */
bool moment_is_fault(const struct moment *moment);
/* Whether it did so for the watched byte. */
bool moment_is_watched_access(const struct moment *moment);
