/* progress.h: shows on standard error how far a long job has come.
 *
 * A job that ends within half a second shows nothing. After that a terminal gets one line that is
 * redrawn in place and erased at the end; anything else gets a plain line every ten seconds. */
#pragma once
#include <pthread.h>
#include <semaphore.h>

#include "util/base.h"

struct progress {
    const char *label; /* such as "Running the inputs"; borrowed */
    uint64_t started_ns, due_ns;
    bool in_place, drawn;
};

struct progress progress_begin(const char *label);

/* `done` of `total` items are finished; `total` is 0 if unknown. Cheap enough to call for each. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total);

/* Erase the line: at the end, and before printing anything else. An update may still follow. */
void progress_clear(struct progress *progress);

/* For one long call that cannot say how far it is: a thread shows the time that it has taken.
 * Until the timer is stopped, print nothing and start no process. */
struct progress_timer {
    struct progress progress;
    pthread_t thread;
    sem_t finished;
    bool started;
};

void progress_timer_start(struct progress_timer *timer, const char *label);
void progress_timer_stop(struct progress_timer *timer);
