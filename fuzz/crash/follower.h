/* follower.h: code that looks for errors in a plain run while it goes on. The debug registers are
 * its own. */
#pragma once
#include "fuzz/crash/crash_record.h"

/* Set the fields above the gap, and leave the rest zero. */
struct follower {
    void *context;
    bool wants_calls; /* may change during the run */
    /* A thread or process is about to run, or with `is_program` has called execve(). */
    void (*begins)(struct follower *follower, pid_t thread, bool is_program);
    /* NULL, or sees each stop that is no signal. */
    void (*stops)(struct follower *follower, const struct tracee_stop *stop);
    /* Returns whether the signal is the follower's doing, and so not for the target. */
    bool (*takes_signal)(struct follower *follower, pid_t thread, const struct moment *moment);

    bool is_done;        /* set to end the run */
    struct crash *found; /* in order; whoever made the run frees them */

    /* Private. */
    struct plain *plain;
    struct program *program;
    uint64_t spent_ns;
};

/* For the observer of the run. Returns whether that is to end. */
bool follower_see(struct follower *follower, const struct tracee_stop *stop);

/* A record of the stopped `thread` at `moment`, with its stack but no kind yet. */
struct crash *follower_catch(struct follower *follower, pid_t thread, const struct moment *moment);
/* Add `crash` to those found, unless its bug is among them. This takes it over. */
void follower_add(struct follower *follower, struct crash *crash);

/* Let the errors that were found say what `end`, the record of their run, says of it as a whole. */
void follower_finish(struct follower *follower, const struct crash *end, const char *errors);
