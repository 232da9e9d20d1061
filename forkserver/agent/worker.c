#include "forkserver/agent/worker.h"

#include <linux/prctl.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/base/link.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/memory/mappings.h"
#include "forkserver/agent/memory/pages.h"
#include "forkserver/agent/route.h"
#include "forkserver/agent/tasks/children.h"
#include "forkserver/agent/tasks/family.h"
#include "forkserver/agent/tasks/settings.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/ticker.h"
#include "forkserver/agent/tasks/timers.h"
#include "forkserver/agent/tasks/turns.h"

static uint32_t serial; /* of this worker's last run */
static enum outcome outcome;
static int status;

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
    if (route_in_use()->skips_reset && route_in_use()->skips_reset())
        return;
    signals_reset();
    settings_reset();
    files_reset();
    mappings_reset();
    agent.spawned = false;
    retire_if_due();
}

static _Noreturn void run_next(void)
{
    link_await_ticket(LOAD(REPORTS->done));
    if (serial)
        reset();
    agent.retain = !ORDERS->fresh && !ORDERS->fork;
    struct job job = ORDERS->jobs[REPORTS->next % JOB_LIMIT];
    struct registers registers;
    turns_reset(&registers);
    family_begin_run();
    route_in_use()->begin_run((struct bytes){agent.inputs + job.offset, job.size}, &registers);
    if (agent.runtime)
        agent.runtime->begin_run();

    serial = REPORTS->serial + 1 ? REPORTS->serial + 1 : 1;
    REPORTS->serial = serial;
    REPORTS->child_signal = 0;
    REPORTS->rested = REPORTS->has_ending = REPORTS->has_crash_exit = false;
    REPORTS->slept_ns = REPORTS->output_hash = 0;
    REPORTS->site = (struct fault_site){0};
    REPORTS->cpu_before = pages_cpu_ns();
    REPORTS->started = __builtin_ia32_rdtsc();
    STORE(REPORTS->running, serial);
    chance_begin_run();
    timers_begin_run();
    if (ORDERS->thread_count > 1)
        ticker_share_processor();
    ticker_begin_turn();
    signals_apply_mask();
    agent_continue(&registers);
}

void worker_main(void)
{
    agent.worker = thread_self()->pid;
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

/* With other processes about, or in another program, the worker really ends. The snapshot process
 * reports the run once all of them are gone. */
static _Noreturn void end_run(enum outcome how, int code)
{
    outcome = how;
    status = code;
    if (agent.spawned) {
        signals_block();
        children_reap();
    }
    if (!agent.program && (!agent.spawned || (!FAMILY->strangers && family_is_gone())))
        thread_switch(finish);
    REPORTS->outcome = outcome;
    REPORTS->status = status;
    REPORTS->has_ending = true;
    for (;;)
        sys(SYS_exit_group, 0);
}

static void report_crash_exit(void)
{
    char buffer[IDENTITY_PATH_SIZE];
    long link = (long)"/proc/self/exe";
    identity_real_path(&link, buffer);
    link_lock();
    long size = sys(SYS_readlink, link, REPORTS->maps, PATH_LIMIT);
    REPORTS->maps[MAX(size, 0)] = '\0';
    link_request(REQUEST_EXIT);
    link_unlock();
}

void worker_exited(int code)
{
    /* Whether a later program is written in Rust is for the plain run to find out. */
    if ((ORDERS->crash_exit[code & 0xff] && !thread_is_worker()) ||
        (agent.program && (code & 0xff) == RUST_PANIC_EXIT))
        report_crash_exit();
    if (thread_is_worker()) {
        /* A program that lingers is let sleep for longer, to see whether it wakes again. */
        bool overslept = REPORTS->slept_ns > ORDERS->sleep_limit_ns;
        end_run(overslept ? OUTCOME_TIMEOUT : OUTCOME_EXIT, overslept ? 0 : code & 0xff);
    }
    family_note_blocking();
    for (;;)
        sys(SYS_exit_group, code);
}

void worker_killed(int signal)
{
    if (thread_is_worker() && LOAD(REPORTS->running) && !FAMILY->first_has_exited &&
        (agent.program || REPORTS->running == serial))
        end_run(OUTCOME_CRASH, signal);
    if (!thread_is_worker()) {
        children_note_signal(signal);
        if (REPORTS->child_signal) /* its parent may well start it again */
            worker_stop(OUTCOME_CRASH, signal);
        family_note_blocking();
    }
    signals_die(signal);
}

void worker_stop(enum outcome how, int code)
{
    while (!thread_is_worker()) {
        link_lock();
        REPORTS->outcome = how;
        REPORTS->status = code;
        link_request(REQUEST_STOP);
        link_unlock();
    }
    end_run(how, code);
}

void worker_rested(void)
{
    REPORTS->rested = ORDERS->lingers;
    REPORTS->slept_ns = 0;
    end_run(OUTCOME_EXIT, FAMILY->first_status & 0xff);
}
