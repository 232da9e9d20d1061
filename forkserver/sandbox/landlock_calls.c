#include "forkserver/sandbox/landlock_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "forkserver/common/abi.h"
#include "forkserver/common/syscall_table.h"
#include "forkserver/sandbox/caller.h"
#include "forkserver/sandbox/filter.h"
#include "forkserver/sandbox/landlock.h"
#include "forkserver/sandbox/listener.h"
#include "forkserver/sandbox/socket_rules.h"
#include "forkserver/sandbox/tree.h"

/* For a Landlock that takes only an open for writing to be a change of content. */
static void refuse_truncation(struct filter *filter, long call, const struct syscall_row *row)
{
    if (row->open_flags)
        filter_add(filter, FAIL_WITH(EACCES), CALL_IS(call),
                   ARGUMENT_BITS(row->open_flags - 1, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC));
    else if (call != SYS_creat)
        filter_add(filter, FAIL_WITH(ENOSYS), CALL_IS(call));
}

/* With nobody to ask, a filter knows only the target's first process and group, and the calls that
 * the agent makes for itself. A signal to one thread is how raise() and abort() work in any
 * process, and no program takes those ids from its input. */
static void allow_known_signals(struct filter *filter, long call)
{
    const uint32_t allow = SECCOMP_RET_ALLOW;
    if (call != SYS_kill && call != SYS_rt_sigqueueinfo) {
        filter_add(filter, allow, CALL_IS(call));
        return;
    }
    filter_add(filter, allow, CALL_IS(call), ARGUMENT_IS(0, getpid()));
    filter_add(filter, allow, CALL_IS(call), ARGUMENT_IS(0, -getpid()));
    filter_add(filter, allow, CALL_IS(call), ARGUMENT_IS(0, 0));
    filter_add(filter, allow, CALL_IS(call), ARGUMENT_IS(1, 0));
    _Static_assert(AGENT_BASE % AGENT_CODE_SIZE == 0, "a mask has to tell the agent's code");
    /* The agent zeroes the unused arguments of its own calls, and not of those it passes on. */
    filter_add(filter, allow, CALL_IS(call), HIGH_HALF_IS_ZERO(instruction_pointer),
               DATA_BITS(instruction_pointer, ~(AGENT_CODE_SIZE - 1U), AGENT_BASE),
               ARGUMENT_IS(1, SIGKILL), ARGUMENT_IS(2, 0), ARGUMENT_IS(3, 0), ARGUMENT_IS(4, 0),
               ARGUMENT_IS(5, 0));
}

static void restrict_signals(struct filter *filter, long call, bool can_ask)
{
    if (!syscall_row(call)->ids[0]) { /* programs then use a call that takes an id */
        filter_add(filter, FAIL_WITH(ENOSYS), CALL_IS(call));
    } else if (can_ask) {
        filter_add(filter, SECCOMP_RET_USER_NOTIF, CALL_IS(call));
    } else {
        allow_known_signals(filter, call);
        filter_add(filter, FAIL_WITH(EPERM), CALL_IS(call));
    }
}

static void restrict_call(struct filter *filter, long call, int abi, bool can_ask)
{
    const struct syscall_row *row = syscall_row(call);
    bool truncates_freely = row->files[0].change == CHANGE_CONTENT && abi < LANDLOCK_ABI_TRUNCATE;
    if (truncates_freely && !(can_ask && call == SYS_truncate))
        refuse_truncation(filter, call, row);
    if (can_ask)
        path_calls_ask(filter, call);
    /* Programs that keep a file's mode, owner or times give up when they cannot, so these calls
     * seem to succeed. */
    if (row->files[0].change == CHANGE_ATTRIBUTES)
        filter_add(filter, FAIL_WITH(0), CALL_IS(call));
    if (row->traits & TRAIT_SHARED_OBJECT)
        filter_add(filter, FAIL_WITH(ENOSYS), CALL_IS(call));
    if (row->traits & TRAIT_SENDS_SIGNAL && abi < LANDLOCK_ABI_SIGNALS)
        restrict_signals(filter, call, can_ask);
}

static int apply_filter(int abi, bool can_ask, int *listener)
{
    static const uint32_t refused_requests[] = {TIOCSTI, FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR};
    struct filter filter = {0};
    filter_add(&filter, FAIL_WITH(ENOSYS), ARCH_IS(AUDIT_ARCH_I386));
    filter_refuse_bypasses(&filter);
    filter_excuse_strict_mode(&filter);
    for (long call = 0; call < SYSCALL_LIMIT; call++)
        restrict_call(&filter, call, abi, can_ask);
    if (can_ask)
        filter_add(&filter, SECCOMP_RET_USER_NOTIF, CALL_IS(SYS_rt_sigaction),
                   ARGUMENT_IS(0, SIGCHLD));
    /* For getifaddrs() and its like. Without capabilities, this can only ask the kernel. */
    filter_add(&filter, SECCOMP_RET_ALLOW, CALL_IS(SYS_socket), ARGUMENT_IS(0, AF_NETLINK),
               ARGUMENT_IS(2, NETLINK_ROUTE));
    filter_add(&filter, FAIL_WITH(EACCES), CALL_IS(SYS_socket));
    socket_rules_refuse_unix(&filter);
    for (size_t i = 0; i < COUNT_OF(refused_requests); i++)
        filter_add(&filter, FAIL_WITH(EACCES), CALL_IS(SYS_ioctl),
                   ARGUMENT_IS(1, refused_requests[i]));
    return filter_apply(&filter, listener);
}

int landlock_calls_restrict(const struct plan *plan, int *listener, struct error *error)
{
    int code = apply_filter(plan->request.landlock_abi, true, listener);
    if (code == -EBUSY)
        code = apply_filter(plan->request.landlock_abi, false, listener);
    if (code)
        return error_set(error, code,
                         "cannot confine the target with a seccomp filter: %s. Use --no-sandbox "
                         "if it may change real files",
                         strerror(-code));
    return 0;
}

/* The target has a session of its own, so any group that one of us leads or is in is all ours. */
static bool is_ours(pid_t id)
{
    struct tree tree = {0};
    tree_read(&tree, getpid());
    bool ours = id == 0;
    array_each (thread, &tree.threads)
        ours |= id > 0 ? *thread == id : id != -1 && getpgid(*thread) == -id;
    tree_free(&tree);
    return ours;
}

static long judge_signal(pid_t thread, pid_t id)
{
    if (id == thread || is_ours(id))
        return NO_ANSWER;
    return kill(id, 0) && errno == ESRCH ? -ESRCH : -EPERM;
}

/* A signal interrupts a call that we have not yet received, even stat(), which no program expects.
 * A shell gets SIGCHLD at any time, so the handler for that is made to restart calls. */
static long add_restart_flag(pid_t thread, long address)
{
    struct {
        uintptr_t handler;
        unsigned long flags;
    } action;
    if (caller_read(thread, address, &action, sizeof action) == 0 &&
        action.handler > (uintptr_t)SIG_IGN) {
        action.flags |= SA_RESTART;
        caller_write(thread, address, &action, sizeof action);
    }
    return NO_ANSWER;
}

/* Returns the number that our descriptor `fd` gets in the caller, and closes it here. */
static long hand_over(int listener, uint64_t request, int fd, int flags)
{
    struct seccomp_notif_addfd gift = {request, 0, (uint32_t)fd, 0, flags & O_CLOEXEC};
    long number = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    long result = number < 0 ? -errno : number;
    close(fd);
    return result;
}

void landlock_calls_answer(int listener, struct path_calls *paths)
{
    struct notice notice;
    if (!listener_receive(listener, &notice))
        return;
    const struct call *call = &notice.call;
    uint8_t traits = syscall_row(call->number)->traits;
    int flags = 0;
    long result;
    if (call->number == SYS_rt_sigaction)
        result = add_restart_flag(notice.thread, call->argument[1]);
    else if (traits & TRAIT_SENDS_SIGNAL)
        result = judge_signal(notice.thread, (pid_t)call->argument[0]);
    else
        result = path_calls_answer(paths, notice.thread, call, &flags);
    if (traits & TRAIT_NEW_DESCRIPTOR && result >= 0)
        result = hand_over(listener, notice.id, (int)result, flags);
    listener_answer(listener, &notice, result);
}
