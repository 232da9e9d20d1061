#include "forkserver/agent/worker.h"

#include <asm/prctl.h>
#include <linux/prctl.h>

#include "forkserver/agent/descriptors.h"
#include "forkserver/agent/files.h"

#include "forkserver/agent/link.h"
#include "forkserver/agent/mappings.h"
#include "forkserver/agent/pages.h"
#include "forkserver/agent/runtime.h"
#include "forkserver/agent/signals.h"
#include "forkserver/agent/streams.h"
#include "forkserver/agent/timers.h"
#include "forkserver/agent/vectors.h"

static uint64_t fs_base;
static uint32_t serial; /* of this worker's last run */
static enum outcome outcome;
static int status;

void worker_snapshot(void)
{
    sys(SYS_arch_prctl, ARCH_GET_FS, &fs_base);
}

void agent_continue(struct registers *registers)
{
    agent_resume(registers, ORDERS->translated ? runtime_address(registers) : registers->rip);
}

/* Leave if this worker can run nothing more. The original forks the next. */
static void retire_if_doomed(void)
{
    if (!agent.doom)
        return;
    REPORTS->dooms[agent.doom % DOOM_COUNT]++;
    sys(SYS_exit_group, 0);
}

static void reset(void)
{
    if (ORDERS->fresh || ORDERS->fork)
        agent_doom(DOOM_ASKED);
    retire_if_doomed();
    signals_reset();
    syscalls_reset();
    descriptors_reset();
    files_reset();
    mappings_reset();
    if (ORDERS->has_fsgsbase)
        __asm__ volatile("wrfsbase %0" ::"r"(fs_base));
    retire_if_doomed();
}

static _Noreturn void run_next(void)
{
    link_await_ticket(LOAD(REPORTS->done));
    if (serial)
        reset();
    agent.retain = !ORDERS->fresh && !ORDERS->fork;
    struct job job = ORDERS->jobs[REPORTS->next % JOB_LIMIT];
    memfiles_begin_run((struct bytes){agent.inputs + job.offset, job.size});
    descriptors_begin_run();
    if (ORDERS->translated)
        runtime_reset();

    serial = REPORTS->serial + 1 ? REPORTS->serial + 1 : 1;
    REPORTS->serial = serial;
    REPORTS->child_signal = 0;
    REPORTS->site = (struct fault_site){0};
    REPORTS->cpu_before = pages_cpu_ns();
    REPORTS->started = __builtin_ia32_rdtsc();
    STORE(REPORTS->running, serial);
    struct registers registers = ORDERS->registers;
    timers_run(true);
    vectors_reset();
    agent_continue(&registers);
}

void worker_main(void)
{
    agent.worker = threads_self()->tid;
    sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    streams_renew();
    timers_begin_worker();
    signals_begin_worker();
    run_next();
}

static _Noreturn void finish(void)
{
    timers_run(false);
    if (!link_claim(serial)) /* the original has, and is about to kill us */
        sys(SYS_exit_group, 0);
    link_finish(outcome, status);
    if (ORDERS->fork)
        agent_doom(DOOM_ASKED);
    if (agent.guard != CHANNEL_GUARD)
        agent.doom = DOOM_MEMORY;
    retire_if_doomed();
    run_next();
}

/* With children about, or from a later thread, the process really ends, and the original reports
 * the run once all of them are gone. */

void worker_exited(int code)
{
    if (agent.spawned && !threads_end_others())
        sys(SYS_exit_group, code);
    outcome = OUTCOME_EXIT;
    status = code & 0xff;
    threads_switch(finish);
}

void worker_killed(int signal)
{
    if (agent.child && (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT)) & SIGNAL_BIT(signal))
        REPORTS->child_signal = signal;
    if (LOAD(REPORTS->running) != serial || (agent.spawned && !threads_end_others()))
        signals_die(signal);
    outcome = OUTCOME_CRASH;
    status = signal;
    threads_switch(finish);
}
