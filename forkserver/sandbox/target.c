#include "forkserver/sandbox/target.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/common/guest.h"
#include "forkserver/heap/arena.h"
#include "forkserver/sandbox/descriptor.h"
#include "forkserver/sandbox/stand_ins.h"
#include "util/alloc.h"
#include "util/file.h"

/* This limit also holds for the memory files that the agent makes, so it is well above theirs. */
#define FILE_SIZE_LIMIT (2 * GIB)

const char *const target_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", NULL,
};

void target_report_failure(int code, const struct error *error)
{
    descriptor_send(SANDBOX_SOCKET_FD, &(struct reply){code, *error}, sizeof(struct reply), -1);
}

static int write_in_place(const char *path, struct bytes content, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0600);
    if (fd < 0 || file_write_all(fd, content))
        return error_system(error, "cannot write %s for the target", path);
    return 0;
}

static int place_input(struct plan *plan, struct error *error)
{
    char *path = plan->reply.input_path;
    if (!plan->input_file) {
        snprintf(path, PATH_MAX, "%s/" STORE_INPUT_DIRECTORY "/input%s%s", plan->home,
                 plan->extension ? "." : "", plan->extension ? plan->extension : "");
    } else {
        snprintf(path, PATH_MAX, "%s", plan->input_file);
        AUTO_FREE char *directory = path_parent(path);
        if (plan->reply.confinement == CONFINEMENT_NAMESPACES)
            file_make_directories(directory, error);
    }
    for (size_t i = 1; i < plan->arguments.count; i++) {
        const char *word = plan->arguments.items[i], *mark = strstr(word, "@@");
        if (mark)
            plan->arguments.items[i] =
                alloc_format("%.*s%s%s", (int)(mark - word), word, path, mark + 2);
    }
    return write_in_place(path, plan->input, error);
}

static int place_library(struct plan *plan, struct error *error)
{
    if (!plan->library.size)
        return 0;
    AUTO_FREE char *path = alloc_format("%s/" ARENA_LIBRARY, plan->home);
    const char *others = plan_variable(plan, "LD_PRELOAD");
    AUTO_FREE char *all = alloc_format("%s%s%s", path, others ? ":" : "", others ? others : "");
    plan_set_variable(plan, "LD_PRELOAD", all);
    return write_in_place(path, plan->library, error);
}

static int open_stdin(const struct plan *plan)
{
    if (!plan->request.silent_stdin)
        return open(plan->request.reads_stdin ? plan->reply.input_path : "/dev/null", O_RDONLY);
    /* A pipe does not end while its reader could write to it. */
    int ends[2];
    if (pipe(ends))
        return -1;
    AUTO_FREE char *path = alloc_format("/proc/self/fd/%d", ends[0]);
    return open(path, O_RDWR);
}

static int open_streams(const struct plan *plan, struct error *error)
{
    int input = open_stdin(plan);
    int null = open("/dev/null", O_WRONLY);
    if (input < 0 || null < 0 || dup2(input, STDIN_FILENO) < 0 ||
        (!plan->request.keep_stdout && dup2(null, STDOUT_FILENO) < 0) ||
        (!plan->request.keep_stderr && dup2(null, STDERR_FILENO) < 0))
        return error_system(error, "cannot open the target's standard streams");
    return 0;
}

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    setrlimit(resource, &(struct rlimit){MIN(limit.rlim_cur, value), MIN(limit.rlim_max, value)});
}

/* These back up the limits that the fuzzer watches, for the time until it looks. */
static void set_limits(const struct plan *plan)
{
    /* At 1 byte, unlike 0, the kernel does not start a core_pattern handler either. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    lower_limit(RLIMIT_CORE, 1);
    /* Outside a user namespace, all of the user's threads count. */
    struct sysinfo system = {0};
    if (plan->reply.confinement != CONFINEMENT_NAMESPACES) {
        sysinfo(&system);
        lower_limit(RLIMIT_FSIZE, FILE_SIZE_LIMIT);
    }
    lower_limit(RLIMIT_NPROC, system.procs + 2 * SANDBOX_THREAD_LIMIT);
    if (plan->request.address_limit)
        lower_limit(RLIMIT_AS, plan->request.address_limit);
}

/* Root keeps its access to files, and loses what could undo or get around the confinement. */
static int drop_capabilities(struct error *error)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct own[2] = {0};
    syscall(SYS_capget, &header, own);
    uint32_t kept = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID;
    kept &= geteuid() ? 0 : own[0].permitted;
    /* Root's execve() would ask for the others, and so turn address randomization back on. */
    for (int capability = 0; kept && capability < 64; capability++)
        if (!((uint64_t)kept >> capability & 1))
            prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){{kept, kept, 0}}))
        return error_system(error, "cannot drop the target's privileges");
    return 0;
}

static int prepare(struct plan *plan, struct error *error)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsid();
    /* Docker denies this, and then addresses vary. */
    if (!plan->request.perturbed)
        personality(ADDR_NO_RANDOMIZE);
    int code = stand_ins_place(plan, error);
    if (code || (code = place_input(plan, error)) || (code = place_library(plan, error)) ||
        (code = open_streams(plan, error)))
        return code;
    return plan->request.unconfined ? 0 : drop_capabilities(error);
}

static int run(struct plan *plan, struct error *error)
{
    array_push(&plan->arguments, NULL);
    array_push(&plan->environment, NULL);
    char seized;
    if (descriptor_send(SANDBOX_SOCKET_FD, &plan->reply, sizeof plan->reply, plan->store) ||
        read(SANDBOX_SOCKET_FD, &seized, 1) != 1)
        _exit(1);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    if (plan->request.serves && dup2(SANDBOX_SOCKET_FD, DOOR_FD) < 0)
        return error_system(error, "cannot start the target (is 'ulimit -n' at least 512?)");
    umask(plan->umask);
    set_limits(plan);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(plan->program, (char *const *)plan->arguments.items,
           (char *const *)plan->environment.items);
    return error_system(error, "cannot run the target %s", plan->program);
}

/* In a namespace of its own, the target would get the same ids in every launch. */
static void use_up_an_id(void)
{
    pid_t child = fork();
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
}

int target_start(struct plan *plan, int (*confine)(const struct plan *plan, struct error *error),
                 struct error *error)
{
    if (plan->request.perturbed)
        use_up_an_id();
    pid_t pid = fork();
    if (pid)
        return pid < 0 ? error_system(error, "cannot start a process") : 0;
    int code = prepare(plan, error);
    if (!code && confine)
        code = confine(plan, error);
    target_report_failure(code ? code : run(plan, error), error);
    _exit(1);
}
