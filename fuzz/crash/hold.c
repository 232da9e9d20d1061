#include "fuzz/crash/hold.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/injected_call.h"
#include "forkserver/tracee.h"
#include "fuzz/crash/spin.h"
#include "util/alloc.h"
#include "util/clock.h"

/* A run may go otherwise than the one before. The last tries are lenient. */
#define TRIES        8
#define EXACT_TRIES  3
#define SYSCALL_SIZE 2
#define MARGIN_NS    (10 * NS_PER_SECOND)

/* A panic or an exit raises no signal, so it takes a breakpoint. 0 for other causes. */
static uint64_t breakpoint_for(const struct crash *crash)
{
    const struct user_regs_struct *registers = &crash->moment.registers;
    if (crash->result.outcome != OUTCOME_CRASH || crash->moment.signal.si_signo)
        return 0;
    return registers->rip - ((int64_t)registers->orig_rax >= 0 ? SYSCALL_SIZE : 0);
}

static void begins(void *context, pid_t thread, bool is_program)
{
    (void)is_program;
    const struct hold *hold = context;
    if (breakpoint_for(hold->crash))
        plain_set_breakpoint(thread, 0, breakpoint_for(hold->crash));
}

static void breaks(void *context, pid_t thread, const struct user_regs_struct *registers)
{
    (void)context, (void)thread, (void)registers;
}

static bool ends(void *context, const struct ending *ending)
{
    (void)context, (void)ending;
    return false;
}

static bool is_at_cause(const struct hold *hold, const struct tracee_stop *stop)
{
    const struct moment *wanted = &hold->crash->moment;
    uint64_t breakpoint = breakpoint_for(hold->crash);
    int signal = breakpoint ? SIGTRAP : wanted->signal.si_signo;
    if (stop->event != TRACEE_SIGNAL || stop->number != (uint64_t)signal)
        return false;
    struct user_regs_struct now = tracee_registers(stop->tracee->tid);
    if (hold->lenient && signal != SIGTRAP)
        return true;
    /* Such an access is told from the harmless ones before it by its operands. */
    bool is_same_turn =
        !hold->crash->overrun.address ||
        !memcmp(&now, &wanted->registers, offsetof(struct user_regs_struct, orig_rax));
    return now.rip == (breakpoint ?: wanted->registers.rip) &&
           (hold->lenient || (now.rsp == wanted->registers.rsp && is_same_turn));
}

/* Let a run go on past a heap error that is not the wanted one. Returns whether it is such. */
static bool pass_error(pid_t thread)
{
    struct moment now = {0};
    ptrace(PTRACE_GETSIGINFO, thread, 0, &now.signal);
    uint64_t page = (uint64_t)now.signal.si_addr / ARENA_PAGE * ARENA_PAGE;
    if (now.signal.si_signo == SIGTRAP)
        return now.signal.si_code == SI_KERNEL;
    return moment_is_fault(&now) && arena_holds(page) &&
           !injected_call(thread, (struct call){SYS_mprotect,
                                                {(long)page, ARENA_PAGE, PROT_READ | PROT_WRITE}});
}

static bool stops(void *context, const struct tracee_stop *stop)
{
    struct hold *hold = context;
    const uint64_t *sole_size = &hold->crash->sole_size;
    if (*sole_size && stop->event != TRACEE_SIGNAL && !hold->plain->startup.point)
        stop->tracee->syscalls = true;
    if (*sole_size && stop->event == TRACEE_SYSCALL)
        tracee_write(stop->tracee->tid, ARENA_ADDRESS + offsetof(struct arena, sole_size),
                     sole_size, sizeof *sole_size);
    if (is_at_cause(hold, stop))
        hold->thread = stop->tracee->tid;
    else if (hold->target.allocator && stop->event == TRACEE_SIGNAL &&
             pass_error(stop->tracee->tid))
        hold->plain->tracees.signal = 0;
    return hold->thread;
}

static int await_signal(struct hold *hold, struct error *error)
{
    const struct plain *plain = hold->plain;
    int code;
    /* Other code may touch the watched byte first. */
    while (!(code = plain_wait(hold->plain, error)) && !hold->thread &&
           plain->result.outcome == OUTCOME_CRASH &&
           moment_is_watched_access(&plain->ending.moment))
        continue;
    return code;
}

static int await_runaway(struct hold *hold, struct program *program, struct error *error)
{
    int code = plain_wait(hold->plain, error);
    enum outcome outcome = hold->plain->result.outcome;
    if (code || (outcome != OUTCOME_TIMEOUT && outcome != OUTCOME_LIMIT))
        return code;
    AUTO_CRASH struct crash *again = alloc_zeroed(1, sizeof *again);
    again->result = hold->plain->result;
    spin_explain(again, hold->plain, program);
    if (crash_has_cause(again))
        hold->thread = hold->plain->tracees.stopped;
    return 0;
}

static int try_once(struct hold *hold, const struct crash_setup *setup, struct bytes input,
                    struct error *error)
{
    const struct crash *crash = hold->crash;
    bool is_hang = crash->result.outcome == OUTCOME_TIMEOUT;
    struct plain_options options = {
        .target = &hold->target,
        .timeout_ns = setup->timeout_ns + (is_hang ? 0 : MARGIN_NS),
        .stop = setup->stop,
        .watch = moment_is_watched_access(&crash->moment) ? crash->address : 0,
        .observer = &hold->observer,
        .chance = crash->chance,
    };
    hold->plain = alloc_resize(NULL, 1, sizeof *hold->plain);
    int code = plain_start(hold->plain, &options, input, error);
    if (code)
        return code;
    if (crash->result.outcome == OUTCOME_CRASH || crash->moment.signal.si_signo)
        return await_signal(hold, error);
    return await_runaway(hold, setup->program, error);
}

int hold_at_cause(struct hold *hold, const struct crash *crash, const struct crash_setup *setup,
                  struct bytes input, struct error *error)
{
    *hold = (struct hold){
        .target = *setup->target, .observer = {hold, begins, breaks, ends, stops}, .crash = crash};
    hold->target.allocator = crash->allocator;
    hold->target.show_output = false;
    for (int try = 0; try < TRIES && !hold->thread; try++) {
        hold_release(hold);
        hold->lenient = try >= EXACT_TRIES;
        int code = try_once(hold, setup, input, error);
        if (code)
            return code;
    }
    if (!hold->thread)
        return error_set(error, -EAGAIN,
                         "the target did not stop at the same fault again in %d runs: try once "
                         "more, or start gdb on the report's command without slime-pt",
                         TRIES);
    plain_set_breakpoint(hold->thread, 0, 0);
    syscall(SYS_tkill, hold->thread, SIGSTOP);
    ptrace(PTRACE_DETACH, hold->thread, 0, 0);
    tracees_release_others(&hold->plain->tracees);
    return 0;
}

void hold_release(struct hold *hold)
{
    if (hold->plain)
        plain_stop(hold->plain);
    free(hold->plain);
    hold->plain = NULL;
}
