#include "forkserver/startup.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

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

static void follow_exec(struct startup *startup, const struct launch *launch, struct tracee *tracee)
{
    AUTO_FREE char *program = tracee_program(tracee->tid);
    tracee->syscalls = false;
    if (strcmp(program, startup->point->image) != 0 ||
        startup->occurrences++ != startup->point->occurrence)
        return;
    tracee->syscalls = true;
    startup->pid = tracee->tid;
    traced_world_begin(&startup->traced, tracee->tid, startup->chance, launch->began);
}

static enum company company_of(const struct tracee *tracee, const struct tracees *tracees)
{
    if (tracees->all.count == 1)
        return COMPANY_NONE;
    return tracees->all.count > tracee->depth + 1 ? COMPANY_HELPERS : COMPANY_ANCESTORS;
}

/* Returns whether this stop is the snapshot point. */
static bool arrives(struct startup *startup, const struct tracees *tracees,
                    const struct tracee_stop *stop)
{
    const struct snapshot_point *point = startup->point;
    if (stop->event == TRACEE_EXEC)
        follow_exec(startup, tracees->launch, stop->tracee);
    if (startup->reached || stop->event != TRACEE_SYSCALL || stop->tracee->tid != startup->pid)
        return false;
    startup->company = company_of(stop->tracee, tracees);
    startup->traced.skips_sleeps = startup->company != COMPANY_HELPERS;
    startup->reached = point->place == PLACE_START || spawns(stop, point->place == PLACE_FORK) ||
                       point->route->takes_input(tracees->launch, point->piped, stop);
    return startup->reached;
}

/* Returns whether the stop was our own doing. */
static bool answer(struct startup *startup, struct tracees *tracees, const struct tracee_stop *stop)
{
    if (!stop->tracee || !stop->tracee->syscalls)
        return false;
    /* Neither the agent nor the world could work inside a program's own sandbox. */
    if (stop->event == TRACEE_SYSCALL && syscall_effect(&stop->call) == EFFECT_CONFINES) {
        tracee_replace_call(stop->tracee->tid, &(struct call){SYS_sched_yield}); /* gives 0 */
        return false;
    }
    return traced_world_follow(&startup->traced, tracees, stop);
}

bool startup_follow(struct startup *startup, struct tracees *tracees,
                    const struct tracee_stop *stop)
{
    if (arrives(startup, tracees, stop))
        traced_world_begin_run(&startup->traced);
    return answer(startup, tracees, stop);
}

void startup_end(struct startup *startup)
{
    traced_world_end(&startup->traced);
}

int startup_reach(struct startup *startup, struct launch *launch,
                  const struct snapshot_search *search, struct error *error)
{
    int code = startup->point->route->launch(launch, search->target, search->sample, -1, error);
    if (code)
        return code;
    struct tracees tracees;
    struct tracee_stop stop;
    tracees_begin(&tracees, launch, search->stop, &stop);
    tracees.fates = true;
    for (; !code && !arrives(startup, &tracees, &stop); code = tracees_next(&tracees, &stop)) {
        if (stop.event == TRACEE_EXEC)
            tracees.deadline = startup_deadline(search->timeout_ns);
        answer(startup, &tracees, &stop);
    }
    if (!code)
        tracees_release_others(&tracees);
    tracees_end(&tracees);
    startup_end(startup);
    if (code == -EINTR)
        return error_set(error, code, "interrupted");
    return code ? error_set(error, -ENODATA,
                            "%s read its input in one run and not in the next. Give a command "
                            "that starts the same way every time",
                            startup->point->image)
                : 0;
}
