/* main.c: the sandbox program (protocol.h). It has its own session and blocks all signals, so that
 * whatever ends the fuzzer leaves it to clean up. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "forkserver/sandbox/children.h"
#include "forkserver/sandbox/descriptor.h"
#include "forkserver/sandbox/input_backup.h"
#include "forkserver/sandbox/landlock.h"
#include "forkserver/sandbox/landlock_calls.h"
#include "forkserver/sandbox/listener.h"
#include "forkserver/sandbox/mirror.h"
#include "forkserver/sandbox/namespaces.h"
#include "forkserver/sandbox/scratch.h"
#include "forkserver/sandbox/target.h"
#include "forkserver/sandbox/tree.h"
#include "util/file.h"

struct sandbox {
    struct plan plan;
    struct input_backup backup;
    int children; /* readable when a child has ended */
    int listener; /* system calls that await our answer, or -1 */
    struct path_calls paths;
};

/* Runs in the target's process. */
static int confine_with_landlock(const struct plan *plan, struct error *error)
{
    int listener;
    int code = landlock_confine_to_store(plan, error);
    if (code || (code = landlock_calls_restrict(plan, &listener, error)))
        return code;
    if (descriptor_send(plan->listener_socket, "", 1, listener))
        return error_system(error, "cannot pass on a descriptor");
    return 0;
}

static int start_with_landlock(struct sandbox *sandbox, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
        return error_system(error, "cannot create a socket");
    sandbox->plan.listener_socket = ends[1];
    sandbox->plan.reply.confinement = CONFINEMENT_LANDLOCK;
    int code = target_start(&sandbox->plan, confine_with_landlock, error);
    close(ends[1]);
    descriptor_receive(ends[0], &(char){0}, 1, &sandbox->listener, &(pid_t){0});
    listener_share_processor(sandbox->listener);
    shadow_init(&sandbox->paths.shadow, &sandbox->plan);
    return code;
}

/* If we are killed, a worker may go on writing to the path. So the fuzzer shares our lock. */
static int take_input_path(struct sandbox *sandbox, struct error *error)
{
    const struct plan *plan = &sandbox->plan;
    int code =
        input_backup_begin(&sandbox->backup, plan->input_file, plan->output_directory, error);
    if (!code)
        descriptor_send(SANDBOX_SOCKET_FD, &(struct reply){.bears_lock = true},
                        sizeof(struct reply), sandbox->backup.directory);
    return code;
}

static int start(struct sandbox *sandbox, struct error *error)
{
    struct plan *plan = &sandbox->plan;
    int code = plan_read(plan, error);
    const char *input = plan->input_file, *output = plan->output_directory;
    if (code || (input && (code = input_backup_recover(input, output, error))))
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
    input = plan->input_file; /* the mirror may have moved it into the store */
    if (input && !path_within(input, plan->home) && (code = take_input_path(sandbox, error)))
        return code;
    return confined ? start_with_landlock(sandbox, error) : target_start(plan, NULL, error);
}

static void wait_for_hangup(struct sandbox *sandbox)
{
    struct pollfd events[] = {
        {SANDBOX_SOCKET_FD, POLLRDHUP},
        {sandbox->children, POLLIN},
        {sandbox->listener, POLLIN},
    };
    while (!events[0].revents) {
        poll(events, COUNT_OF(events), -1);
        if (events[1].revents)
            children_reap(sandbox->children);
        if (events[2].revents & POLLIN)
            landlock_calls_answer(sandbox->listener, &sandbox->paths);
        else if (events[2].revents)
            events[2].fd = -1;
    }
}

/* Orphans come to us, so when we have no child, nothing is left. */
static void kill_descendants(const struct sandbox *sandbox)
{
    struct tree tree = {0};
    while (children_reap(sandbox->children)) {
        tree_read(&tree, getpid());
        array_each (process, &tree.processes) {
            /* A group dies at once, however fast its members fork. */
            pid_t group = getpgid(*process);
            kill(group > 0 && group != getpgrp() ? -group : *process, SIGKILL);
        }
        poll(&(struct pollfd){sandbox->children, POLLIN}, 1, 10);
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
    close_range(SANDBOX_PROGRAM_FD, ~0U, 0);
    prctl(PR_SET_NAME, "slime-sandbox");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    volunteer_for_oom_killer();
    struct sandbox sandbox = {.children = children_watch(), .listener = -1};

    struct error error;
    int code = start(&sandbox, &error);
    if (code)
        target_report_failure(code, &error);
    else
        wait_for_hangup(&sandbox);
    kill_descendants(&sandbox);
    scratch_remove(&sandbox.plan);
    if ((code = input_backup_end(&sandbox.backup, &error)))
        target_report_failure(code, &error);
    return 0;
}
