#include "forkserver/startup.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/user.h>

#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"

/* Whether the call makes a task that the snapshot must come before. */
static bool spawns(const struct tracee_stop *stop, bool any)
{
    const struct call *call = &stop->call;
    uint64_t flags = call->number == SYS_clone ? (uint64_t)call->argument[0] : 0;
    if (call->number == SYS_clone3)
        tracee_read(stop->tracee->tid, (uint64_t)call->argument[0], &flags, sizeof flags);
    else if (call->number != SYS_clone && call->number != SYS_fork && call->number != SYS_vfork)
        return false;
    return any || flags & CLONE_THREAD;
}

static void follow_exec(struct startup *startup, struct tracee *tracee)
{
    AUTO_FREE char *program = tracee_program(tracee->tid);
    tracee->syscalls = false;
    if (strcmp(program, startup->point->image) != 0)
        return;
    if (startup->occurrences++ == startup->point->occurrence) {
        tracee->syscalls = true;
        startup->pid = tracee->tid;
    }
}

bool startup_follow(struct startup *startup, const struct tracee_stop *stop)
{
    const struct snapshot_point *point = startup->point;
    if (stop->event == TRACEE_EXEC)
        follow_exec(startup, stop->tracee);
    if (stop->event != TRACEE_SYSCALL || stop->tracee->tid != startup->pid)
        return false;
    return spawns(stop, point->at_fork) || point->route->takes_input(point, startup->launch, stop);
}

/* The agent could not work inside a program's own sandbox. */
static void skip_confinement(const struct tracee_stop *stop)
{
    if (stop->event == TRACEE_SYSCALL && syscall_effect(&stop->call) == EFFECT_CONFINES)
        ptrace(PTRACE_POKEUSER, stop->tracee->tid, offsetof(struct user_regs_struct, orig_rax),
               SYS_sched_yield); /* which returns 0 */
}

int startup_reach(struct launch *launch, pid_t *pid, const struct snapshot_point *point,
                  const struct snapshot_search *search, struct error *error)
{
    int code = point->route->launch(launch, search->target, search->sample, -1, error);
    if (code)
        return code;
    struct tracees tracees;
    struct tracee_stop stop;
    struct startup startup = {point, launch};
    tracees_begin(&tracees, launch, search->stop, &stop);
    for (; !code && !startup_follow(&startup, &stop); code = tracees_next(&tracees, &stop)) {
        if (stop.event == TRACEE_EXEC)
            tracees.deadline = clock_ns() + START_SECONDS * NS_PER_SECOND + search->timeout_ns;
        skip_confinement(&stop);
    }
    if (!code)
        tracees_release_others(&tracees);
    tracees_end(&tracees);
    *pid = startup.pid;
    if (code == -EINTR)
        return error_set(error, code, "interrupted");
    return code ? error_set(error, -ENODATA,
                            "%s read its input in one run and not in the next. Give a command "
                            "that starts the same way every time",
                            point->image)
                : 0;
}
