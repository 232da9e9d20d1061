#include "forkserver/startup.h"

#include <errno.h>
#include <string.h>

#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"

static void follow_exec(struct startup *startup, const struct launch *launch, struct tracee *tracee)
{
    if (startup->reached && tracee->syscalls) {
        traced_world_begin_program(&startup->traced, tracee->tid);
        return;
    }
    AUTO_FREE char *program = tracee_program(tracee->tid);
    tracee->syscalls = false;
    if (strcmp(program, startup->point->image) != 0 ||
        startup->occurrences++ != startup->point->occurrence)
        return;
    tracee->syscalls = true;
    startup->pid = tracee->tid;
    startup->ancestors = tracee->depth;
    traced_world_begin(&startup->traced, tracee->tid, startup->chance, launch->began);
}

static bool is_in_process(const struct startup *startup, const struct tracee *tracee)
{
    return tracee->tid == startup->pid ||
           (startup->traced.world.had_threads && tracee_is_thread_of(startup->pid, tracee->tid));
}

static enum company company_of(const struct startup *startup, const struct tracees *tracees)
{
    size_t others = 0;
    array_each (tracee, &tracees->all)
        others += !is_in_process(startup, tracee);
    if (!others)
        return COMPANY_NONE;
    return others > startup->ancestors ? COMPANY_HELPERS : COMPANY_ANCESTORS;
}

/* Whether a thread of the point's process is about to make a call that belongs to a run. */
static bool is_at_point(struct startup *startup, const struct launch *launch,
                        const struct tracee_stop *stop)
{
    const struct snapshot_point *point = startup->point;
    /* A process without its first thread could not be looked into. */
    bool first_ends = stop->call.number == SYS_exit && stop->tracee->tid == startup->pid;
    return point->place == PLACE_START || first_ends ||
           (point->place == PLACE_FORK && tracee_starts_process(stop->tracee->tid, &stop->call) &&
            startup->forks++ >= point->forks) ||
           point->route->takes_input(launch, point->piped, stop);
}

/* Returns whether a fork of the point's program takes the input, and so is the point's process. */
static bool fork_arrives(struct startup *startup, const struct tracees *tracees,
                         const struct tracee_stop *stop)
{
    const struct snapshot_point *point = startup->point;
    if (!point->any_fork || !stop->tracee->syscalls ||
        !point->route->takes_input(tracees->launch, point->piped, stop))
        return false;
    startup->pid = tracee_process(stop->tracee->tid);
    startup->ancestors = stop->tracee->depth;
    startup->company = company_of(startup, tracees);
    startup->reached = true;
    return true;
}

/* Returns whether this stop is the snapshot point. */
static bool arrives(struct startup *startup, const struct tracees *tracees,
                    const struct tracee_stop *stop)
{
    if (stop->event == TRACEE_EXEC)
        follow_exec(startup, tracees->launch, stop->tracee);
    if (startup->reached || stop->event != TRACEE_SYSCALL)
        return false;
    if (!is_in_process(startup, stop->tracee))
        return fork_arrives(startup, tracees, stop);
    startup->company = company_of(startup, tracees);
    startup->traced.skips_sleeps = startup->company != COMPANY_HELPERS;
    startup->reached = is_at_point(startup, tracees->launch, stop);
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

struct settling {
    struct startup *startup;
    struct tracees *tracees;
};

/* The other threads go on for a moment, but do nothing that belongs to a run. */
static bool follow_settling(void *context, const struct tracee_stop *stop)
{
    const struct settling *settling = context;
    struct startup *startup = settling->startup;
    if (stop->event == TRACEE_EXEC)
        stop->tracee->syscalls = false;
    if (stop->event == TRACEE_SYSCALL && is_in_process(startup, stop->tracee)) {
        long number = stop->call.number;
        if (number == SYS_exit_group || number == SYS_execve ||
            tracee_starts_process(stop->tracee->tid, &stop->call) ||
            is_at_point(startup, settling->tracees->launch, stop))
            return true;
    }
    answer(startup, settling->tracees, stop);
    return false;
}

int startup_reach(struct startup *startup, held_threads *threads, struct launch *launch,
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
            startup_set_deadline(&tracees, search->timeout_ns);
        answer(startup, &tracees, &stop);
    }
    if (!code)
        code = held_threads_collect(threads, &tracees, startup->pid, &stop, follow_settling,
                                    &(struct settling){startup, &tracees});
    if (!code)
        tracees_release_others(&tracees);
    tracees_end(&tracees);
    startup_end(startup);
    if (code == -EINTR)
        return error_set(error, code, "interrupted");
    if (code == -E2BIG)
        return error_set(error, code, "%s starts more than %d threads. Have it use fewer",
                         startup->point->image, THREAD_LIMIT);
    return code ? error_set(error, -ENODATA,
                            "%s read its input in one run and not in the next. Give a command "
                            "that starts the same way every time",
                            startup->point->image)
                : 0;
}
