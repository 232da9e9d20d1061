#include "forkserver/agent/worker.h"

#include <asm/prctl.h>
#include <linux/prctl.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/link.h"
#include "forkserver/agent/base/vectors.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/memory/mappings.h"
#include "forkserver/agent/memory/pages.h"
#include "forkserver/agent/route.h"
#include "forkserver/agent/tasks/settings.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/threads.h"
#include "forkserver/agent/tasks/timers.h"

static uint64_t fs_base;
static uint32_t serial; /* of this worker's last run */
static enum outcome outcome;
static int status;

void worker_snapshot(void)
{
    sys(SYS_arch_prctl, ARCH_GET_FS, &fs_base);
}

/* Leave if this worker can run nothing more. The snapshot process forks the next. */
static void retire_if_due(void)
{
    if (!agent.replacement)
        return;
    REPORTS->replacements[agent.replacement % REPLACE_COUNT]++;
    sys(SYS_exit_group, 0);
}

static void reset(void)
{
    if (ORDERS->fresh || ORDERS->fork)
        agent_replace_worker(REPLACE_ASKED);
    retire_if_due();
    signals_reset();
    settings_reset();
    files_reset();
    mappings_reset();
    if (ORDERS->has_fsgsbase)
        __asm__ volatile("wrfsbase %0" ::"r"(fs_base));
    retire_if_due();
}

static _Noreturn void run_next(void)
{
    link_await_ticket(LOAD(REPORTS->done));
    if (serial)
        reset();
    agent.retain = !ORDERS->fresh && !ORDERS->fork;
    struct job job = ORDERS->jobs[REPORTS->next % JOB_LIMIT];
    struct registers registers = ORDERS->registers;
    route_in_use()->begin_run((struct bytes){agent.inputs + job.offset, job.size}, &registers);
    if (agent.runtime)
        agent.runtime->begin_run();

    serial = REPORTS->serial + 1 ? REPORTS->serial + 1 : 1;
    REPORTS->serial = serial;
    REPORTS->child_signal = 0;
    REPORTS->slept_ns = REPORTS->output_hash = 0;
    REPORTS->site = (struct fault_site){0};
    REPORTS->cpu_before = pages_cpu_ns();
    REPORTS->started = __builtin_ia32_rdtsc();
    STORE(REPORTS->running, serial);
    chance_begin_run();
    timers_begin_run();
    vectors_reset();
    agent_continue(&registers);
}

void worker_main(void)
{
    agent.worker = thread_self()->tid;
    sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    files_begin_worker();
    timers_begin_worker();
    signals_begin_worker();
    run_next();
}

static _Noreturn void finish(void)
{
    timers_end_run();
    chance_end_run();
    if (!link_claim(serial)) /* the snapshot process has, and is about to kill us */
        sys(SYS_exit_group, 0);
    link_finish(outcome, status);
    if (ORDERS->fork)
        agent_replace_worker(REPLACE_ASKED);
    if (agent.guard != CHANNEL_GUARD)
        agent.replacement = REPLACE_MEMORY;
    retire_if_due();
    run_next();
}

/* With children about, or from a later thread, the process really ends, and the snapshot process
 * reports the run once all of them are gone. */

void worker_exited(int code)
{
    if (agent.spawned && !threads_end_others())
        sys(SYS_exit_group, code);
    outcome = OUTCOME_EXIT;
    status = code & 0xff;
    thread_switch(finish);
}

void worker_killed(int signal)
{
    if (agent.child && ERROR_SIGNALS & SIGNAL_BIT(signal))
        REPORTS->child_signal = signal;
    if (LOAD(REPORTS->running) != serial || (agent.spawned && !threads_end_others()))
        signals_die(signal);
    outcome = OUTCOME_CRASH;
    status = signal;
    thread_switch(finish);
}

void worker_timed_out(void)
{
    if (agent.spawned && !threads_end_others())
        agent_replace_worker(REPLACE_SPAWNED);
    outcome = OUTCOME_TIMEOUT;
    status = 0;
    thread_switch(finish);
}
