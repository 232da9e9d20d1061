#include "forkserver/agent/syscalls.h"

#include <linux/prctl.h>
#include <linux/sched.h>
#include <sys/sysinfo.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/delivery.h"
#include "forkserver/agent/detour.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/memory/code_reports.h"
#include "forkserver/agent/memory/mappings.h"
#include "forkserver/agent/programs/exec.h"
#include "forkserver/agent/route.h"
#include "forkserver/agent/scheduler.h"
#include "forkserver/agent/tasks/children.h"
#include "forkserver/agent/tasks/family.h"
#include "forkserver/agent/tasks/futexes.h"
#include "forkserver/agent/tasks/mail.h"
#include "forkserver/agent/tasks/settings.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/ticker.h"
#include "forkserver/agent/tasks/timers.h"
#include "forkserver/agent/tasks/turns.h"
#include "forkserver/agent/waits/waits.h"
#include "forkserver/agent/worker.h"
#include "forkserver/common/file_times.h"
#include "forkserver/common/output_hash.h"

/* Time has to pass for the threads that sleep, whatever keeps the others busy. */
#define CALL_NS ((uint64_t)1000)

/* qsort() asks for the size of the memory in every run, and the kernel takes long to answer. The
 * rest of the answer would make runs vary. */
static struct sysinfo machine;

void syscalls_snapshot(void)
{
    sys(SYS_sysinfo, &machine);
}

static long ask(const struct call *call)
{
    switch (call->number) {
    case SYS_clock_gettime:
    case SYS_clock_getres:
        return sys(call->number, identity_real_clock((int)call->argument[0]), call->argument[1]);
    case SYS_wait4:
    case SYS_waitid:
        return children_await(call);
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
        return mail_send(call);
    case SYS_futex:
        return wait_may_block(call) ? agent_forward(call) : futexes_wake(call);
    case SYS_sched_yield:
        return thread_turns()->alive > 1 ? SYSCALL_ENDS_TURN : sys_call(call);
    case SYS_getppid:
        return identity_parent();
    case SYS_sysinfo:
        if (!machine.totalram)
            syscalls_snapshot();
        return sys_give(call->argument[0], &machine, sizeof machine);
    default:
        return agent_forward(call);
    }
}

static long forward_change(const struct call *call)
{
    switch (call->number) {
    case SYS_execve:
    case SYS_execveat:
        return exec_program(call);
    case SYS_timer_create:
        return timers_create(call);
    case SYS_timer_settime:
    case SYS_timerfd_settime:
        return timers_set(call, files_forward);
    default:
        return waits_make(call, files_forward);
    }
}

/* The run goes on for as long as any of its processes has work to do. */
static _Noreturn void exit_process(int status, const struct registers *registers)
{
    delivery_check_exit(registers->rsp);
    if (agent.spawned && thread_is_worker()) {
        children_reap();
        if (!family_is_gone())
            scheduler_outlive(status);
    }
    worker_exited(status);
}

static long change_tasks(const struct call *call, struct registers *registers)
{
    if (call->number == SYS_clone3) /* every C library then uses clone */
        return -ENOSYS;
    if (thread_turns()->alive == THREAD_LIMIT)
        worker_stop(OUTCOME_LIMIT, LIMIT_PROCESSES);
    if (call->number == SYS_clone && call->argument[0] & CLONE_THREAD)
        return turns_create(call, registers);
    if (call->number != SYS_exit && call->number != SYS_exit_group)
        return children_start(call, registers);
    if (call->number == SYS_exit_group || thread_turns()->alive == 1)
        exit_process((int)call->argument[0], registers);
    signals_block();
    if (thread_self()->pending)
        return SYSCALL_RESTART;
    turns_end_current();
    return SYSCALL_ENDS_TURN;
}

static long dispatch(const struct call *call, struct registers *registers)
{
    int status;
    bool ends_thread = call->number == SYS_exit && thread_turns()->alive > 1;
    if (!ends_thread && route_in_use()->ends_run(call, &status))
        exit_process(status, registers);
    switch (syscall_effect(call)) {
    case EFFECT_CHANCE: {
        long result = world_answer(WORLD, chance_host(), call);
        return result == NO_ANSWER ? ask(call) : result;
    }
    case EFFECT_NONE:
        return waits_make(call, ask);
    case EFFECT_LOOKS:
        return waits_make(call, files_forward);
    case EFFECT_MEMORY:
        return mappings_change(call);
    case EFFECT_SIGNALS:
        return signals_change(call, registers->rsp);
    case EFFECT_TASKS:
        return change_tasks(call, registers);
    case EFFECT_SETTINGS:
    case EFFECT_USER:
        return settings_change(call);
    case EFFECT_TIMERS:
        return timers_change(call);
    case EFFECT_CONFINES: /* the agent could not work in there */
        return 0;
    default:
        return forward_change(call);
    }
}

static long dispatch_with_real_ids(struct call *call, const struct syscall_row *row,
                                   struct registers *registers)
{
    for (size_t i = 0; i < COUNT_OF(row->ids) && row->ids[i]; i++)
        call->argument[row->ids[i] - 1] = identity_real(call->argument[row->ids[i] - 1]);
    long result = dispatch(call, registers);
    return row->traits & TRAIT_ID_RESULT ? identity_shown(result) : result;
}

/* For a call that the agent cannot answer at once. */
static long carry_out(struct call *call, const struct syscall_row *row, struct registers *registers)
{
    if (call->number == SYS_prctl && (int)call->argument[0] == PR_SET_PDEATHSIG)
        family_note_death_signal((int)call->argument[1]);
    if (row->traits & TRAIT_SENDS_SIGNAL)
        signals_note_sent();
    long result = turns_answer(call);
    if (result == NO_ANSWER)
        result = mail_answer(call);
    if (result == NO_ANSWER)
        result = dispatch_with_real_ids(call, row, registers);
    if (result == -EPIPE)
        mail_keep_own(SIGPIPE);
    delivery_check_fatal();
    return result;
}

static long answer(struct call *call, struct registers *registers)
{
    /* Another thread may have closed the descriptor on which this one waits. */
    if (turn_self()->waiting.active)
        return carry_out(call, syscall_row(call->number), registers);
    if (turn_self()->fault.signal)
        delivery_follow_handler(call, registers->rsp);
    if (ORDERS->hashes_output)
        __atomic_add_fetch(&REPORTS->output_hash, output_hash_of(chance_host(), call),
                           __ATOMIC_RELAXED);
    const struct syscall_row *row = syscall_row(call->number);
    detour_apply(call);
    long result = files_answer(call, row);
    if (result == NO_ANSWER)
        result = carry_out(call, row, registers);
    if (file_times_are_asked(call, row) && result == 0)
        file_times_mend(WORLD, chance_host(), call);
    return result;
}

/* Returns whether the thread keeps the turn. */
static bool make_call(struct registers *registers)
{
    struct call call = agent_call_of(registers);
    if (call.number == SYS_rt_sigreturn) {
        delivery_return(registers);
        return true;
    }
    registers->rcx = registers->rip;
    registers->r11 = registers->flags;
    const struct route *route = route_in_use();
    long result =
        route->answer ? route->answer(&call, registers, answer) : answer(&call, registers);
    if (agent.runtime)
        agent.runtime->called(&call, result, registers);
    if (result == SYSCALL_RESTART)
        registers->rip -= SYSCALL_SIZE;
    else if (result != SYSCALL_WAITS)
        registers->rax = result == SYSCALL_ENDS_TURN ? 0 : (uint64_t)result;
    return result != SYSCALL_WAITS && result != SYSCALL_ENDS_TURN;
}

/* Go on with the call that the current thread is in, if any. Returns whether it keeps the turn. */
static bool resume_call(struct registers *registers)
{
    struct turn *turn = turn_self();
    if (!turn->enters_call)
        return !turn->waiting.active || make_call(registers);
    turn->enters_call = false;
    bool keeps_turn = make_call(registers);
    signals_apply_mask();
    return keeps_turn;
}

static void pass_turn(struct registers *registers)
{
    do {
        if (thread_turns()->alive > 1)
            world_work(WORLD, CALL_NS);
        scheduler_switch(registers);
    } while (!resume_call(registers));
    code_reports_resume();
}

void syscalls_handle(struct registers *registers)
{
    if (!make_call(registers))
        pass_turn(registers);
    else if (thread_turns()->alive > 1 && ticker_count_call())
        syscalls_yield(registers, TURN_CALLS * CALL_NS);
    else if (agent.spawned)
        code_reports_resume();
}

void syscalls_yield(struct registers *registers, uint64_t ns)
{
    ticker_begin_turn();
    if (thread_turns()->alive == 1 || thread_self()->pending)
        return;
    world_work(WORLD, ns);
    pass_turn(registers);
}
