/* server.c: the snapshot process. It takes the snapshot, then only forks and buries workers. */
#include <linux/prctl.h>
#include <sys/wait.h>

#include "forkserver/agent/base/link.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/memory/mappings.h"
#include "forkserver/agent/memory/pages.h"
#include "forkserver/agent/memory/shared.h"
#include "forkserver/agent/programs/stub.h"
#include "forkserver/agent/route.h"
#include "forkserver/agent/syscalls.h"
#include "forkserver/agent/tasks/children.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/timers.h"
#include "forkserver/agent/tasks/turns.h"
#include "forkserver/agent/traps.h"
#include "forkserver/agent/waits/waits.h"
#include "forkserver/agent/worker.h"

/* Each of the target's threads comes here in its turn, and the first, whose `index` is 0, last.
 * `mask` holds the signals that it had blocked; now all are. `fd` is the channel's. `runtime` is
 * used if the orders say that the target is translated. */
_Noreturn void server_main(int fd, size_t index, uint64_t mask, const struct runtime *runtime);

/* Gives back `result` unless it is an error, which ends the snapshot process. */
static long require(long result)
{
    if (result >= 0)
        return result;
    REPORTS->failure = (int)-result;
    link_notify();
    return sys(SYS_exit_group, 1);
}

/* Orphans come to us, so killing our children until none is left kills every descendant. */
static void kill_descendants(void)
{
    while (sys(SYS_wait4, -1, 0, WNOHANG | __WALL, 0) != -ECHILD) {
        char children[4096];
        sys_read_text("/proc/thread-self/children", children, sizeof children);
        long killed = 0;
        for (const char *text = children; *text; text += *text != '\0') {
            uint64_t pid = sys_parse_number(&text, 10);
            if (pid && *text == ' ' && sys(SYS_kill, pid, SIGKILL) == 0)
                killed++;
        }
        while (killed--)
            sys(SYS_wait4, -1, 0, __WALL, 0);
    }
}

/* Reap whatever has ended, orphans too. Returns whether the worker has. */
static bool reap(long worker, int *status)
{
    for (long pid; (pid = sys(SYS_wait4, -1, status, WNOHANG | __WALL, 0)) > 0;) {
        if (pid == worker)
            return true;
        if (WIFSIGNALED(*status))
            children_note_signal(WTERMSIG(*status));
    }
    return false;
}

/* Wait for the worker to die, and kill it if the fuzzer says so. Returns whether we did. */
static bool await_worker(long worker, int *status)
{
    const uint64_t wanted = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(CHANNEL_SIGNAL);
    bool stopped = false;
    do {
        if (sys(SYS_rt_sigtimedwait, &wanted, 0, 0, sizeof wanted) == CHANNEL_SIGNAL &&
            link_claim(LOAD(ORDERS->stop_run))) {
            stopped = true;
            sys(SYS_kill, worker, SIGKILL);
        }
    } while (!reap(worker, status));
    return stopped;
}

/* Clean up after a worker, and end its run if it did not do so itself. */
static void bury(long worker)
{
    int status = 0;
    bool stopped = await_worker(worker, &status);
    kill_descendants();
    link_settle();
    if (FAMILY->strangers) /* which keep no journal */
        REPORTS->files_suspect = REPORTS->input_spoiled = true;
    files_clean_up();
    shared_restore();

    if (stopped)
        link_finish(ORDERS->stop_outcome, ORDERS->stop_status);
    else if (!link_claim(LOAD(REPORTS->running)))
        return;
    else if (REPORTS->has_ending)
        link_finish(REPORTS->outcome % OUTCOME_COUNT, REPORTS->status);
    else if (WIFSIGNALED(status))
        link_finish(OUTCOME_CRASH, WTERMSIG(status));
    else
        link_finish(OUTCOME_EXIT, WEXITSTATUS(status));
    REPORTS->replacements[stopped ? REPLACE_DIED : REPLACE_SPAWNED]++;
}

void server_main(int fd, size_t index, uint64_t mask, const struct runtime *runtime)
{
    if (!agent.journal)
        require(link_map(fd, sys_map_inherited));
    require(turns_capture(index, mask));
    if (index)
        sys(SYS_exit, 0);

    sys(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE); /* which the start-up had trapped */
    thread_first.actions = &thread_first.own_actions;
    thread_install(&thread_first);
    turns_snapshot(waits_snapshot);
    signals_snapshot(traps_catch);
    timers_snapshot();
    link_notify();
    link_await_ticket(0);

    agent.guard = CHANNEL_GUARD;
    agent.shown_pid = (int)sys(SYS_getpid);
    agent.parent = (int)sys(SYS_getppid);
    agent.runtime = ORDERS->translated ? runtime : NULL;
    if (agent.runtime)
        require(agent.runtime->start(fd));
    descriptors_find_high();
    require(stub_snapshot(fd));
    sys(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
    sys(SYS_prctl, PR_SET_THP_DISABLE, 1); /* one touch would dirty 512 pages */
    require(route_in_use()->snapshot());
    require(files_snapshot());
    mappings_snapshot();
    pages_snapshot();
    syscalls_snapshot();
    STORE(REPORTS->done, ORDERS->ticket);
    link_notify();

    for (;;) {
        link_await_ticket(LOAD(REPORTS->done));
        REPORTS->workers++;
        if (agent.runtime)
            agent.runtime->before_fork();
        long worker = require(sys(SYS_clone, SIGCHLD, 0));
        if (worker == 0) {
            require(thread_adopt());
            thread_switch(worker_main);
        }
        bury(worker);
    }
}
