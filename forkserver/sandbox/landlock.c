#include "forkserver/sandbox/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/sandbox/descriptor.h"
#include "forkserver/sandbox/target.h"
#include "forkserver/sandbox/tree.h"
#include "util/file.h"

/* Newer than the oldest kernel headers that we build with. */
enum {
    ABI_REFER = 2,
    ABI_TRUNCATE = 3,
    ABI_SCOPES = 6,
    ACCESS_REFER = 1 << 13,
    ACCESS_TRUNCATE = 1 << 14,
    SCOPE_SOCKETS_AND_SIGNALS = 3,
    CALL_FCHMODAT2 = 452,
    CALL_SETXATTRAT = 463,
    CALL_REMOVEXATTRAT = 466,
    CALL_FILE_SETATTR = 469,
};

struct ruleset {
    uint64_t files, network, scopes;
};

#define ACCESS_DEVICES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define ACCESS_CHANGES                                                                             \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |                               \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |  \
     LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM)

static long allow(int ruleset, int fd, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {access, fd};
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_file(int ruleset, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH);
    allow(ruleset, fd, access);
}

static int restrict_files(const struct plan *plan, struct error *error)
{
    int abi = plan->request.landlock_abi;
    uint64_t truncation = abi >= ABI_TRUNCATE ? ACCESS_TRUNCATE : 0;
    uint64_t changes = ACCESS_CHANGES | truncation | (abi >= ABI_REFER ? ACCESS_REFER : 0);
    struct ruleset handled = {changes | ACCESS_DEVICES, 0,
                              abi >= ABI_SCOPES ? SCOPE_SOCKETS_AND_SIGNALS : 0};
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0 || allow(ruleset, plan->store, changes))
        return error_system(error, "cannot make Landlock rules (--no-sandbox does without)");
    uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | truncation;
    for (const char *const *device = target_devices; *device; device++)
        allow_file(ruleset, *device, writing);
    if (!path_within(plan->reply.input_path, plan->home))
        allow_file(ruleset, plan->reply.input_path, writing);
    allow(ruleset, STDOUT_FILENO, writing);
    allow(ruleset, STDERR_FILENO, writing);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0))
        return error_system(error, "cannot apply Landlock rules (--no-sandbox does without)");
    return 0;
}

/* Programs that keep a file's mode, owner or times give up when they cannot, so these calls seem
 * to succeed. */
static const int ignored_calls[] = {
    SYS_chmod,         SYS_fchmod,      SYS_fchmodat,     CALL_FCHMODAT2,   SYS_chown,
    SYS_fchown,        SYS_lchown,      SYS_fchownat,     SYS_utime,        SYS_utimes,
    SYS_futimesat,     SYS_utimensat,   SYS_setxattr,     SYS_lsetxattr,    SYS_fsetxattr,
    CALL_SETXATTRAT,   SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, CALL_REMOVEXATTRAT,
    CALL_FILE_SETATTR,
};

/* These would reach other processes, outlive the target, or get past the filter. */
static const int missing_calls[] = {
    SYS_shmget,    SYS_shmat,   SYS_shmctl, SYS_semget,      SYS_semop,          SYS_semtimedop,
    SYS_semctl,    SYS_msgget,  SYS_msgsnd, SYS_msgrcv,      SYS_msgctl,         SYS_mq_open,
    SYS_mq_unlink, SYS_add_key, SYS_keyctl, SYS_request_key, SYS_io_uring_setup,
};

static const int signal_calls[] = {
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo,
};

static int add_calls(scmp_filter_ctx filter, uint32_t action, const int *calls, size_t count)
{
    int code = 0;
    for (size_t i = 0; i < count; i++)
        code |= seccomp_rule_add(filter, action, calls[i], 0);
    return code;
}

static int refuse_when(scmp_filter_ctx filter, int call, unsigned argument, uint32_t mask,
                       uint32_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), call, 1,
                            SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value));
}

/* What is left is socketpair() for streams, which leads nowhere. */
static int add_network_rules(scmp_filter_ctx filter)
{
    const uint32_t type = ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK);
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SYS_socket, 0) |
           refuse_when(filter, SYS_socketpair, 1, type, SOCK_DGRAM) |
           refuse_when(filter, SYS_socketpair, 1, type, SOCK_RAW);
}

static int add_rules(scmp_filter_ctx filter, int abi)
{
    int code = add_calls(filter, SCMP_ACT_ERRNO(0), ignored_calls, COUNT_OF(ignored_calls)) |
               add_calls(filter, SCMP_ACT_ERRNO(ENOSYS), missing_calls, COUNT_OF(missing_calls)) |
               add_network_rules(filter) | refuse_when(filter, SYS_ioctl, 1, ~0U, TIOCSTI) |
               refuse_when(filter, SYS_ioctl, 1, ~0U, FS_IOC_SETFLAGS) |
               refuse_when(filter, SYS_ioctl, 1, ~0U, FS_IOC_FSSETXATTR);
    code |= seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SYS_openat, 1,
                             SCMP_A2(SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE));
    if (abi < ABI_TRUNCATE)
        code |= add_calls(filter, SCMP_ACT_ERRNO(ENOSYS), (int[]){SYS_truncate, SYS_openat2}, 2) |
                refuse_when(filter, SYS_open, 1, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC) |
                refuse_when(filter, SYS_openat, 2, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC);
    if (abi < ABI_SCOPES)
        code |= add_calls(filter, SCMP_ACT_NOTIFY, signal_calls, COUNT_OF(signal_calls)) |
                seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_pidfd_send_signal, 0);
    return code;
}

static int restrict_calls(const struct plan *plan, struct error *error)
{
    int abi = plan->request.landlock_abi;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    /* SSB: older kernels would slow a filtered process with a Spectre mitigation. */
    if (!filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) ||
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1) || add_rules(filter, abi) ||
        seccomp_load(filter) || descriptor_send(plan->approvals, "", 1, seccomp_notify_fd(filter)))
        return error_set(error, -EPERM,
                         "cannot confine the target with a seccomp filter: use --no-sandbox if it "
                         "may change real files");
    return 0;
}

int landlock_confine(const struct plan *plan, struct error *error)
{
    int code = restrict_files(plan, error);
    return code ? code : restrict_calls(plan, error);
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

static void judge_signal(const struct seccomp_notif *request, struct seccomp_notif_resp *response)
{
    pid_t id = (pid_t)request->data.args[0];
    if (id == (pid_t)request->pid || is_ours(id))
        response->flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        response->error = kill(id, 0) && errno == ESRCH ? -ESRCH : -EPERM;
}

/* tmpfile() insists on /tmp, but a file without a name may as well lie in the store. */
static void give_nameless_file(int requests, int store, const struct seccomp_notif *request,
                               struct seccomp_notif_resp *response)
{
    int flags = (int)request->data.args[2];
    AUTO_CLOSE int fd = openat(store, ".", flags, 0600);
    struct seccomp_notif_addfd gift = {request->id, 0, (uint32_t)fd, 0, flags & O_CLOEXEC};
    response->val = fd < 0 ? fd : ioctl(requests, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    response->error = response->val < 0 ? -errno : 0;
}

void landlock_serve(int requests, int store)
{
    struct seccomp_notif request = {0};
    if (ioctl(requests, SECCOMP_IOCTL_NOTIF_RECV, &request))
        return;
    struct seccomp_notif_resp response = {.id = request.id};
    if (request.data.nr == SYS_openat)
        give_nameless_file(requests, store, &request, &response);
    else
        judge_signal(&request, &response);
    ioctl(requests, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
