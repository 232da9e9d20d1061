/* identity.h: the target may have cached the snapshot process's pid and tid, so it goes on seeing
 * those, unless the snapshot is from its very start. To the kernel, all its threads are the first.
 */
#pragma once
#include "forkserver/agent/base/thread.h"

/* An id that the target gave, as the kernel knows it; and the other way round. */
static inline long identity_real(long pid)
{
    if (thread_find_turn((int)pid))
        return thread_self()->pid;
    return (int)pid == agent.shown_pid ? agent.worker : pid;
}

static inline long identity_shown(long pid)
{
    return pid == agent.worker && !ORDERS->at_start ? agent.shown_pid : pid;
}

static inline long identity_thread(const struct turn *turn)
{
    return turn->tid ? turn->tid : identity_shown(thread_self()->pid);
}

static inline long identity_parent(void)
{
    long parent = sys(SYS_getppid);
    bool is_orphan = parent == agent.worker && FAMILY->first_has_exited;
    return parent == agent.shown_pid || is_orphan ? agent.parent : parent;
}

/* A negative clock id holds the id of a process or thread above its low three bits. */
static inline long identity_real_clock(int clock)
{
    return clock < 0 ? ~identity_real(~(clock >> 3)) * 8 | (clock & 7) : clock;
}

static inline long identity_cpu_clock(int pid)
{
    const int by_scheduler = 2;
    return ~(long)pid * 8 | by_scheduler;
}

#define IDENTITY_PATH_SIZE 256

/* If the target's string at `*address` is a path under /proc, write it to `path` with real ids,
 * point `*address` there, and return true. The link to its program leads past the stub. */
bool identity_real_path(long *address, char path[IDENTITY_PATH_SIZE]);
