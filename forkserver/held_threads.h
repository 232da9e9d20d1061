/* held_threads.h: stops all threads of the process that has come to the snapshot point, each where
 * the agent can take it up again. */
#pragma once
#include "forkserver/common/channel.h"
#include "forkserver/tracees.h"

struct held_thread {
    pid_t tid;
    struct registers registers; /* a call that has not ended is about to be made */
    bool is_point;              /* it is at the entry of the point's system call */
};
/* The first thread of the process, and then the others by age. */
typedef ARRAY(struct held_thread) held_threads;

/* Is shown every stop meanwhile. Returns whether the thread is not to get any further. */
typedef bool held_threads_follower(void *context, const struct tracee_stop *stop);

/* `point` is the last stop of `tracees`, in process `pid`. The other threads first get a moment to
 * come to rest, so that the snapshot is the same each time. Gives what tracees_next() does, or
 * -E2BIG for more than THREAD_LIMIT threads. */
int held_threads_collect(held_threads *held, struct tracees *tracees, pid_t pid,
                         const struct tracee_stop *point, held_threads_follower *follow,
                         void *context);
