/* main.c: the keeper (protocol.h). It has its own session and blocks all signals, so that whatever
 * ends the fuzzer leaves it to clean up. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/sandbox/descriptor.h"
#include "forkserver/sandbox/input_backup.h"
#include "forkserver/sandbox/landlock.h"
#include "forkserver/sandbox/mirror.h"
#include "forkserver/sandbox/namespaces.h"
#include "forkserver/sandbox/scratch.h"
#include "forkserver/sandbox/target.h"
#include "forkserver/sandbox/tree.h"
#include "util/alloc.h"
#include "util/file.h"

struct keeper {
    struct plan plan;
    struct loan loan;
    int children; /* readable when a child has ended */
    int requests; /* system calls that await our answer, or -1 */
};

static int start_with_landlock(struct keeper *keeper, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
        return error_system(error, "cannot create a socket");
    keeper->plan.approvals = ends[1];
    keeper->plan.reply.confinement = CONFINEMENT_LANDLOCK;
    int code = target_start(&keeper->plan, landlock_confine, error);
    close(ends[1]);
    descriptor_receive(ends[0], &(char){0}, 1, &keeper->requests, &(pid_t){0});
    return code;
}

static int start(struct keeper *keeper, struct error *error)
{
    struct plan *plan = &keeper->plan;
    int code = plan_read(plan, error);
    if (code)
        return code;
    bool confined = !plan->request.unconfined;
    if (confined && namespaces_start(plan, &plan->reply.error) == 0)
        return 0;
    if (confined && plan->request.landlock_abi <= 0)
        return error_set(error, -ENOTSUP,
                         "cannot confine the target: this system offers neither namespaces (%s) "
                         "nor Landlock. Use --no-sandbox if the target may change real files",
                         plan->reply.error.message);
    if ((code = scratch_create(plan, error)) || (confined && (code = mirror_build(plan, error))))
        return code;
    AUTO_FREE char *base = path_parent(plan->home);
    if (plan->input_file && !path_within(plan->input_file, plan->home) &&
        (code = loan_begin(&keeper->loan, plan->input_file, base, error)))
        return code;
    return confined ? start_with_landlock(keeper, error) : target_start(plan, NULL, error);
}

/* Returns whether any child is left. */
static bool reap(const struct keeper *keeper)
{
    struct signalfd_siginfo signal;
    while (read(keeper->children, &signal, sizeof signal) > 0)
        continue;
    pid_t child;
    while ((child = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return child == 0;
}

static void wait_for_hangup(const struct keeper *keeper)
{
    struct pollfd events[] = {
        {KEEPER_SOCKET_FD, POLLRDHUP},
        {keeper->children, POLLIN},
        {keeper->requests, POLLIN},
    };
    while (!events[0].revents) {
        poll(events, COUNT_OF(events), -1);
        reap(keeper);
        if (events[2].revents & POLLIN)
            landlock_serve(keeper->requests, keeper->plan.store);
        else if (events[2].revents)
            events[2].fd = -1;
    }
}

/* Orphans come to us, so when we have no child, nothing is left. */
static void kill_descendants(const struct keeper *keeper)
{
    struct tree tree = {0};
    while (reap(keeper)) {
        tree_read(&tree, getpid());
        array_each (process, &tree.processes) {
            /* A group dies at once, however fast its members fork. */
            pid_t group = getpgid(*process);
            kill(group > 0 && group != getpgrp() ? -group : *process, SIGKILL);
        }
        poll(&(struct pollfd){keeper->children, POLLIN}, 1, 10);
    }
    tree_free(&tree);
}

/* If the machine runs out of memory, the kernel is to pick the target, which inherits this. */
static void volunteer_for_oom_killer(void)
{
    AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY);
    file_write_all(fd, (struct bytes){(const uint8_t *)"1000", 4});
}

int main(void)
{
    close_range(KEEPER_PROGRAM_FD, ~0U, 0);
    prctl(PR_SET_NAME, "slime-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    volunteer_for_oom_killer();
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    struct keeper keeper = {.children = signalfd(-1, &ended, SFD_NONBLOCK), .requests = -1};

    struct error error;
    int code = start(&keeper, &error);
    if (code)
        target_report_failure(code, &error);
    else
        wait_for_hangup(&keeper);
    kill_descendants(&keeper);
    scratch_remove(&keeper.plan);
    loan_end(&keeper.loan);
    return 0;
}
