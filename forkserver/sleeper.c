#include "forkserver/sleeper.h"

#include <dirent.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "forkserver/common/wait.h"
#include "forkserver/procfs.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"

/* In the C library's mutex. */
#define MUTEX_CONTENDED    2
#define MUTEX_OWNER_OFFSET 8

static uint64_t number_after(const char *text, const char *label, int base)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

/* Returns false if the thread is in none. */
static bool read_call(pid_t tid, struct call *call)
{
    AUTO_FREE char *text = procfs_read(tid, "syscall", NULL);
    char *rest;
    call->number = strtol(text, &rest, 10);
    bool found = rest != text && call->number >= 0;
    for (size_t i = 0; i < COUNT_OF(call->argument); i++)
        call->argument[i] = (long)strtoul(rest, &rest, 16);
    return found;
}

static bool has_running_timerfd(pid_t tid)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/fdinfo", tid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors));) {
        AUTO_FREE char *name = alloc_format("fdinfo/%s", entry->d_name);
        AUTO_FREE char *text = procfs_read(tid, name, NULL);
        found = strstr(text, "it_value:") && !strstr(text, "it_value: (0, 0)");
    }
    closedir(descriptors);
    return found;
}

/* /proc does not show an alarm, but only who is ready for one. */
static bool may_have_timer(pid_t tid, const char *status)
{
    uint64_t expected = number_after(status, "\nSigCgt:", 16);
    AUTO_FREE char *timers = procfs_read(tid, "timers", NULL);
    return expected >> (SIGALRM - 1) & 1 || *timers || has_running_timerfd(tid);
}

static bool waits_for_others(const struct call *call)
{
    switch (call->number) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_msgrcv:
    case SYS_semop:
        return true;
    default:
        return wait_may_block(call);
    }
}

/* The id in its own namespace, which is the last. */
static uint32_t own_id(const char *status)
{
    const char *line = strstr(status, "\nNSpid:");
    uint32_t id = 0;
    for (char *rest = line ? strchr(line, '\t') : NULL; rest && *rest == '\t';)
        id = (uint32_t)strtoul(rest, &rest, 10);
    return id;
}

static uint32_t lock_owner(pid_t tid, const struct call *futex)
{
    int operation = (int)futex->argument[1] & FUTEX_CMD_MASK;
    uint64_t word = (uint64_t)futex->argument[0];
    uint32_t owner = 0;
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
        tracee_read(tid, word, &owner, sizeof owner);
    else if (operation == FUTEX_WAIT && (int)futex->argument[2] == MUTEX_CONTENDED)
        tracee_read(tid, word + MUTEX_OWNER_OFFSET, &owner, sizeof owner);
    return owner & FUTEX_TID_MASK;
}

struct peek {
    struct world_host host;
    pid_t tid;
};

static bool read_memory(const struct world_host *host, long address, void *out, size_t size)
{
    return tracee_read(((const struct peek *)host)->tid, (uint64_t)address, out, size);
}

static uint64_t real_ns(const struct world_host *host, int clock)
{
    (void)host;
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return clock_to_ns(now);
}

struct sleeper sleeper_read(pid_t tid)
{
    AUTO_FREE char *status = procfs_read(tid, "status", NULL);
    struct sleeper sleeper = {.switches = number_after(status, "\nvoluntary_ctxt_switches:", 10),
                              .limit_ns = SLEEPS_FOR_EVER,
                              .id = own_id(status)};
    /* A first thread that has ended stays until the others have. One that calls execve() takes
     * the first one's id. */
    sleeper.asleep =
        !*status || (strstr(status, "\nState:\tZ") && number_after(status, "\nThreads:", 10) > 1);
    struct call call;
    if (!strstr(status, "\nState:\tS") || !read_call(tid, &call))
        return sleeper;
    struct peek peek = {{.read = read_memory, .real_ns = real_ns}, tid};
    bool timed = wait_real_limit(&peek.host, &call, &sleeper.limit_ns);
    sleeper.asleep = true;
    sleeper.has_hidden_timer = !waits_for_others(&call) || may_have_timer(tid, status);
    sleeper.needs_thread = call.number == SYS_futex && !timed;
    sleeper.lock_owner = sleeper.needs_thread ? lock_owner(tid, &call) : 0;
    return sleeper;
}

bool sleeper_finds_deadlock(const sleeper_list *sleepers)
{
    array_each (waiter, sleepers)
        array_each (owner, sleepers)
            if (waiter->lock_owner && waiter->lock_owner == owner->id && owner->needs_thread)
                return true;
    return false;
}
