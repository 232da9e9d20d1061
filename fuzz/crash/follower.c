#include "fuzz/crash/follower.h"

#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"

#define MOST_FOUND 8
/* An error may well lead to an endless loop. After the first, a run gets this long, and some times
 * what it has taken. */
#define AFTERMATH_NS     NS_PER_SECOND
#define AFTERMATH_FACTOR 4
#define UNCOUNTED_NS     (2 * NS_PER_SECOND)

bool follower_see(struct follower *follower, const struct tracee_stop *stop)
{
    struct plain *plain = follower->plain;
    if (stop->event == TRACEE_SIGNAL && plain->tracees.signal) {
        struct moment now = {.registers = tracee_registers(stop->tracee->tid)};
        ptrace(PTRACE_GETSIGINFO, stop->tracee->tid, 0, &now.signal);
        uint64_t started = clock_ns();
        if (follower->takes_signal(follower, stop->tracee->tid, &now))
            plain->tracees.signal = 0;
        /* Up to a point, that time is not the target's. */
        uint64_t spent = clock_ns() - started;
        follower->spent_ns += spent;
        if (follower->spent_ns < UNCOUNTED_NS)
            plain->tracees.deadline += MIN(spent, UINT64_MAX - plain->tracees.deadline);
    } else if (follower->stops) {
        follower->stops(follower, stop);
    }
    /* Under a chance value, the calls of the program that takes the input are followed anyway. */
    if (follower->wants_calls && !plain->startup.point)
        stop->tracee->syscalls = true;
    return follower->is_done;
}

struct crash *follower_catch(struct follower *follower, pid_t thread, const struct moment *moment)
{
    struct crash *crash = alloc_zeroed(1, sizeof *crash);
    crash->result = (struct run_result){OUTCOME_CRASH, SIGSEGV};
    crash->moment = *moment;
    crash->errors = alloc_format("%s", "");
    stack_open(&crash->stack, follower->program, thread);
    stack_unwind(&crash->stack, &crash->moment.registers);
    return crash;
}

void follower_add(struct follower *follower, struct crash *crash)
{
    struct plain *plain = follower->plain;
    uint64_t now = clock_ns(), taken = now - plain->started_ns;
    if (!follower->found)
        plain->tracees.deadline =
            MIN(plain->tracees.deadline, now + taken * AFTERMATH_FACTOR + AFTERMATH_NS);
    crash->result.ns = taken;
    crash_append_new(&follower->found, crash);
    size_t count = 0;
    crash_each (found, follower->found)
        count++;
    follower->is_done |= count >= MOST_FOUND;
}

void follower_finish(struct follower *follower, const struct crash *end, const char *errors)
{
    crash_each (crash, follower->found) {
        crash->plain = crash->result;
        crash->took_input = end->took_input;
        crash->chance = end->chance;
        crash->conversation = json_incref(end->conversation);
        free(crash->errors);
        crash->errors = alloc_format("%s", errors);
    }
}
