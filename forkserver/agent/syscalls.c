#include "forkserver/agent/syscalls.h"

#include <sys/sysinfo.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/delivery.h"
#include "forkserver/agent/detour.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/memory/mappings.h"
#include "forkserver/agent/route.h"
#include "forkserver/agent/tasks/settings.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/threads.h"
#include "forkserver/agent/tasks/timers.h"
#include "forkserver/agent/waits.h"
#include "forkserver/agent/worker.h"
#include "forkserver/common/file_times.h"
#include "forkserver/common/output_hash.h"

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
        return threads_await_child(call);
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
        return signals_send(call);
    case SYS_getppid:
        return identity_parent();
    case SYS_sysinfo:
        return sys_give(call->argument[0], &machine, sizeof machine);
    default:
        return agent_forward(call);
    }
}

static long forward_change(const struct call *call)
{
    if (syscall_row(call->number)->timeout.place)
        return waits_make(call, files_forward);
    if (call->number != SYS_execve && call->number != SYS_execveat)
        return files_forward(call);
    chance_trap_ticks(false);
    long result = files_forward(call);
    chance_trap_ticks(true);
    return result;
}

static long dispatch(const struct call *call, struct registers *registers)
{
    int status;
    if (route_in_use()->ends_run(call, &status)) {
        delivery_check_exit(registers->rsp);
        worker_exited(status);
    }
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
        return threads_change(call, registers);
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

/* For a call that the agent cannot answer at once. */
static long carry_out(struct call *call, const struct syscall_row *row, struct registers *registers)
{
    for (size_t i = 0; i < COUNT_OF(row->ids) && row->ids[i]; i++)
        call->argument[row->ids[i] - 1] = identity_real(call->argument[row->ids[i] - 1]);
    if (row->traits & TRAIT_SENDS_SIGNAL)
        signals_note_sent();
    long result = dispatch(call, registers);
    delivery_check_fatal();
    return row->traits & TRAIT_ID_RESULT ? identity_shown(result) : result;
}

void syscalls_handle(struct registers *registers)
{
    struct call call = {(int)registers->rax,
                        {(long)registers->rdi, (long)registers->rsi, (long)registers->rdx,
                         (long)registers->r10, (long)registers->r8, (long)registers->r9}};
    if (call.number == SYS_rt_sigreturn) {
        delivery_return(registers);
        return;
    }
    registers->rcx = registers->rip;
    registers->r11 = registers->flags;
    if (thread_self()->fault.signal)
        delivery_follow_handler(&call, registers->rsp);
    if (ORDERS->hashes_output)
        __atomic_add_fetch(&REPORTS->output_hash, output_hash_of(chance_host(), &call),
                           __ATOMIC_RELAXED);
    const struct syscall_row *row = syscall_row(call.number);
    detour_apply(&call);
    long result = files_answer(&call, row);
    if (result == NO_ANSWER)
        result = carry_out(&call, row, registers);
    if (file_times_are_asked(&call, row) && result == 0)
        file_times_mend(WORLD, chance_host(), &call);
    if (result == SYSCALL_RESTART)
        registers->rip -= SYSCALL_SIZE;
    else
        registers->rax = (uint64_t)result;
}
