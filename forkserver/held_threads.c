#include "forkserver/held_threads.h"

#include <errno.h>

#include "forkserver/tracee.h"
#include "util/clock.h"

#define SETTLE_LIMIT (250 * NS_PER_MS)
#define LOOK_NS      200000
#define STOP_LIMIT   (10 * NS_PER_SECOND)

/* The results with which the kernel tells itself to make a call again. */
#define FIRST_RESTART 512
#define LAST_RESTART  516

struct collection {
    held_threads *held;
    struct tracees *tracees;
    pid_t pid;
    held_threads_follower *follow;
    void *context;
};

static struct registers registers_of(pid_t tid)
{
    struct user_regs_struct r = tracee_registers(tid);
    return (struct registers){r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rdi,
                              r.rsi, r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.eflags};
}

static bool was_interrupted(long result)
{
    return result == -EINTR || (result <= -FIRST_RESTART && result >= -LAST_RESTART);
}

static void hold(struct collection *collection, const struct tracee_stop *stop)
{
    const struct tracee *tracee = stop->tracee;
    struct escort *escort = collection->tracees->launch->escort;
    if (escort && stop->event == TRACEE_RETURN) /* it may have a call to finish */
        escort->resumes(escort, tracee->tid);
    struct registers registers = registers_of(tracee->tid);
    if (stop->event == TRACEE_SYSCALL ||
        (stop->event == TRACEE_RETURN && was_interrupted((long)registers.rax))) {
        uint64_t *places[] = {&registers.rdi, &registers.rsi, &registers.rdx,
                              &registers.r10, &registers.r8,  &registers.r9};
        for (size_t i = 0; i < COUNT_OF(places); i++)
            *places[i] = (uint64_t)tracee->call.argument[i];
        registers.rax = (uint64_t)tracee->call.number;
        registers.rip -= SYSCALL_SIZE;
    }
    array_push(collection->held,
               (struct held_thread){tracee->tid, registers, .is_point = !collection->held->count});
    tracees_hold(collection->tracees);
}

static bool is_loose(const struct collection *collection, const struct tracee *tracee)
{
    return tracee && !tracee->held && tracee_is_thread_of(collection->pid, tracee->tid);
}

static bool has_settled(const struct collection *collection)
{
    array_each (tracee, &collection->tracees->all)
        if (is_loose(collection, tracee) && !(tracee->in_call && tracee_state(tracee->tid) == 'S'))
            return false;
    return true;
}

/* Take one stop, if it comes in a moment. With `stopping`, hold the thread there if that can be. */
static int take_stop(struct collection *collection, bool stopping)
{
    struct tracee_stop stop;
    collection->tracees->deadline = clock_ns() + LOOK_NS;
    int code = tracees_next(collection->tracees, &stop);
    if (code)
        return code == -ETIMEDOUT ? 0 : code;
    if (!is_loose(collection, stop.tracee)) {
        collection->follow(collection->context, &stop);
        return 0;
    }
    bool is_between = stop.event == TRACEE_RETURN || stop.event == TRACEE_START;
    if ((stopping && stop.event == TRACEE_SYSCALL) ||
        collection->follow(collection->context, &stop) || (stopping && is_between))
        hold(collection, &stop);
    return 0;
}

/* Any stop uses up a request to stop, so this is repeated. Returns whether any thread was loose. */
static bool interrupt_all(const struct collection *collection)
{
    bool found = false;
    array_each (tracee, &collection->tracees->all) {
        if (!is_loose(collection, tracee))
            continue;
        tracee->returns |= tracee->in_call;
        ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
        found = true;
    }
    return found;
}

static int by_age(const void *left, const void *right, void *first)
{
    const struct held_thread *a = left, *b = right;
    unsigned pid = *(unsigned *)first; /* ids wrap around */
    return (unsigned)a->tid - pid < (unsigned)b->tid - pid ? -1 : 1;
}

int held_threads_collect(held_threads *held, struct tracees *tracees, pid_t pid,
                         const struct tracee_stop *point, held_threads_follower *follow,
                         void *context)
{
    struct collection collection = {held, tracees, pid, follow, context};
    hold(&collection, point);
    uint64_t began = clock_ns();
    int code = 0;
    while (!code && !has_settled(&collection) && clock_ns() - began < SETTLE_LIMIT)
        code = take_stop(&collection, false);
    while (!code && interrupt_all(&collection))
        code = clock_ns() - began < STOP_LIMIT ? take_stop(&collection, true) : -ETIMEDOUT;
    qsort_r(held->items, held->count, sizeof *held->items, by_age, &pid);
    if (!code && held->items[0].tid != pid)
        return -ECHILD;
    return !code && held->count > THREAD_LIMIT ? -E2BIG : code;
}
