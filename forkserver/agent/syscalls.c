/* syscalls.c: sends each system call of the target to the part of the agent that can undo it.
 * A call that no part knows is made all the same, and dooms the worker. */
#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <linux/prctl.h>
#include <sys/sysinfo.h>

#include "forkserver/agent/answers.h"
#include "forkserver/agent/delivery.h"
#include "forkserver/agent/descriptors.h"
#include "forkserver/agent/files.h"
#include "forkserver/agent/identity.h"
#include "forkserver/agent/mappings.h"
#include "forkserver/agent/signals.h"
#include "forkserver/agent/worker.h"
#include "forkserver/self_confinement.h"

#define SYSINFO_TICKS 100000000 /* some tens of milliseconds */

enum trait {
    PURE = 1,       /* changes nothing in the process, and involves no file */
    USES_FILES = 2, /* changes only what a reset of descriptors and files puts back */
    NEW_FD = 4,
    PID_FIRST = 8, /* arguments that are process or thread ids */
    PID_SECOND = 16,
    PID_RESULT = 32,
    SIGNALS = 64,
    UNSEEN_FILES = 128, /* may change files behind the journal's back */
    PATH_FIRST = 256,   /* arguments that are paths to open or look at */
    PATH_SECOND = 512,
    LOOKS = USES_FILES | PATH_FIRST,
    LOOKS_AT = USES_FILES | PATH_SECOND,
    OPENS = USES_FILES | NEW_FD,
    SENDS = PURE | SIGNALS | PID_FIRST,
};

/* clang-format off */
static const uint16_t traits[512] = {
    [SYS_getuid] = PURE, [SYS_geteuid] = PURE, [SYS_getgid] = PURE, [SYS_getegid] = PURE,
    [SYS_getresuid] = PURE, [SYS_getresgid] = PURE, [SYS_getgroups] = PURE, [SYS_getcwd] = PURE,
    [SYS_time] = PURE, [SYS_gettimeofday] = PURE, [SYS_nanosleep] = PURE,
    [SYS_times] = PURE, [SYS_getrusage] = PURE, [SYS_getrlimit] = PURE, [SYS_getitimer] = PURE,
    [SYS_uname] = PURE, [SYS_getrandom] = PURE, [SYS_getcpu] = PURE, [SYS_clock_nanosleep] = PURE,
    [SYS_futex] = PURE, [SYS_sched_yield] = PURE, [SYS_mincore] = PURE, [SYS_msync] = PURE,
    [SYS_pause] = PURE, [SYS_rt_sigsuspend] = PURE, [SYS_rt_sigpending] = PURE,
    [SYS_rt_sigtimedwait] = PURE, [SYS_wait4] = PURE, [SYS_waitid] = PURE, [SYS_capget] = PURE,
    [SYS_getpgrp] = PURE, [SYS_sched_get_priority_max] = PURE, [SYS_get_mempolicy] = PURE,
    [SYS_sched_get_priority_min] = PURE,

    [SYS_getpid] = PURE | PID_RESULT, [SYS_gettid] = PURE | PID_RESULT,
    [SYS_getpgid] = PURE | PID_FIRST, [SYS_getsid] = PURE | PID_FIRST,
    [SYS_sched_getaffinity] = PURE | PID_FIRST, [SYS_sched_getparam] = PURE | PID_FIRST,
    [SYS_sched_getscheduler] = PURE | PID_FIRST, [SYS_getpriority] = PURE | PID_SECOND,
    [SYS_process_vm_readv] = PURE | PID_FIRST, [SYS_process_vm_writev] = PURE | PID_FIRST,
    [SYS_kill] = SENDS, [SYS_tkill] = SENDS, [SYS_rt_sigqueueinfo] = SENDS,
    [SYS_tgkill] = SENDS | PID_SECOND, [SYS_rt_tgsigqueueinfo] = SENDS | PID_SECOND,
    [SYS_sched_setaffinity] = PID_FIRST, [SYS_sched_setscheduler] = PID_FIRST,
    [SYS_sched_setparam] = PID_FIRST, [SYS_setpriority] = PID_SECOND, [SYS_prlimit64] = PID_FIRST,
    [SYS_setpgid] = PID_FIRST | PID_SECOND, [SYS_pidfd_open] = PID_FIRST, [SYS_ptrace] = PID_SECOND,
    [SYS_set_tid_address] = PID_RESULT, [SYS_setsid] = PID_RESULT,

    [SYS_read] = USES_FILES, [SYS_readv] = USES_FILES, [SYS_pread64] = USES_FILES,
    [SYS_preadv] = USES_FILES, [SYS_preadv2] = USES_FILES, [SYS_write] = USES_FILES,
    [SYS_writev] = USES_FILES, [SYS_pwrite64] = USES_FILES, [SYS_pwritev] = USES_FILES,
    [SYS_pwritev2] = USES_FILES, [SYS_lseek] = USES_FILES, [SYS_sendfile] = USES_FILES,
    [SYS_splice] = USES_FILES, [SYS_copy_file_range] = USES_FILES, [SYS_ftruncate] = USES_FILES,
    [SYS_fallocate] = USES_FILES, [SYS_fsync] = USES_FILES, [SYS_fdatasync] = USES_FILES,
    [SYS_fadvise64] = USES_FILES, [SYS_readahead] = USES_FILES, [SYS_flock] = USES_FILES,
    [SYS_stat] = LOOKS, [SYS_lstat] = LOOKS, [SYS_fstat] = USES_FILES,
    [SYS_newfstatat] = LOOKS_AT, [SYS_statx] = LOOKS_AT, [SYS_statfs] = USES_FILES,
    [SYS_fstatfs] = USES_FILES, [SYS_access] = LOOKS, [SYS_faccessat] = LOOKS_AT,
    [SYS_faccessat2] = LOOKS_AT, [SYS_readlink] = LOOKS, [SYS_readlinkat] = LOOKS_AT,
    [SYS_getdents] = USES_FILES, [SYS_getdents64] = USES_FILES, [SYS_getxattr] = USES_FILES,
    [SYS_lgetxattr] = USES_FILES, [SYS_fgetxattr] = USES_FILES, [SYS_listxattr] = USES_FILES,
    [SYS_llistxattr] = USES_FILES, [SYS_flistxattr] = USES_FILES, [SYS_poll] = USES_FILES,
    [SYS_ppoll] = USES_FILES, [SYS_select] = USES_FILES, [SYS_pselect6] = USES_FILES,
    [SYS_connect] = USES_FILES, [SYS_getsockname] = USES_FILES, [SYS_getpeername] = USES_FILES,
    [SYS_sendto] = USES_FILES, [SYS_recvfrom] = USES_FILES, [SYS_getsockopt] = USES_FILES,

    [SYS_open] = OPENS | PATH_FIRST, [SYS_openat] = OPENS | PATH_SECOND,
    [SYS_creat] = OPENS, [SYS_dup] = OPENS,
    [SYS_dup2] = OPENS, [SYS_dup3] = OPENS, [SYS_socket] = OPENS, [SYS_memfd_create] = OPENS,
    [SYS_eventfd2] = OPENS, [SYS_epoll_create1] = OPENS,

    [SYS_execve] = UNSEEN_FILES, [SYS_execveat] = UNSEEN_FILES, [SYS_openat2] = UNSEEN_FILES,
    [SYS_io_uring_enter] = UNSEEN_FILES, [SYS_bind] = UNSEEN_FILES, [SYS_setxattr] = UNSEEN_FILES,
    [SYS_lsetxattr] = UNSEEN_FILES, [SYS_removexattr] = UNSEEN_FILES,
};
/* clang-format on */

static long first_umask = -1;

void syscalls_reset(void)
{
    if (first_umask >= 0)
        sys(SYS_umask, first_umask);
    first_umask = -1;
}

static long forward_unknown(const struct call *call)
{
    descriptors_realize();
    if (!agent.doom)
        REPORTS->doom_syscall = (int)call->number;
    agent_doom(DOOM_SYSCALL);
    return agent_forward(call);
}

/* Forward a call that changes nothing if it is `harmless`. */
static long forward_if(bool harmless, const struct call *call)
{
    return harmless ? agent_forward(call) : forward_unknown(call);
}

/* qsort() asks for the size of the memory in every run, and the kernel takes long to answer. */
static long describe_system(long address)
{
    static struct sysinfo system;
    static uint64_t asked;
    uint64_t now = __builtin_ia32_rdtsc();
    if (now - asked > SYSINFO_TICKS) {
        sys(SYS_sysinfo, &system);
        asked = now;
    }
    return sys_give(address, &system, sizeof system);
}

static long close_range_of(const struct call *call)
{
    descriptors_realize();
    agent_doom(DOOM_DESCRIPTORS);
    unsigned last = MIN((unsigned)call->argument[1], SYS_FIRST_HIDDEN);
    for (unsigned fd = (unsigned)call->argument[0]; fd <= last; fd++)
        descriptors_closed(fd);
    return agent_forward(call);
}

static long open_pair(const struct call *call, long address)
{
    descriptors_realize();
    long result = agent_forward(call);
    int pair[2];
    if (result == 0 && !sys_copy(pair, (void *)address, sizeof pair)) {
        descriptors_opened(pair[0]);
        descriptors_opened(pair[1]);
    }
    return result;
}

static long control_descriptor(const struct call *call)
{
    descriptors_realize();
    int command = (int)call->argument[1];
    bool terminal = command == TCGETS || command == TIOCGWINSZ || command == TIOCGPGRP;
    if (call->number == SYS_ioctl)
        return forward_if(terminal || command == FIONREAD, call);
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
        return descriptors_opened(agent_forward(call));
    long result = forward_if(command <= F_SETLKW || command == F_GETPIPE_SZ, call);
    if (result == 0 && (command == F_SETFD || command == F_SETFL))
        descriptors_opened((int)call->argument[0]);
    return result;
}

static long by_traits(const struct call *call, unsigned trait)
{
    long result;
    if (trait & PURE)
        return agent_forward(call);
    descriptors_realize();
    if (trait & UNSEEN_FILES)
        REPORTS->files_suspect = REPORTS->input_spoiled = true;
    if (!files_change(call, agent_forward, &result))
        result = forward_if(trait & USES_FILES, call);
    return trait & NEW_FD ? descriptors_opened(result) : result;
}

/* A file under /proc that is opened for writing may change anything about the process. */
static long by_path(const struct call *call, unsigned trait)
{
    struct call real = *call;
    char path[IDENTITY_PATH_SIZE];
    long *name = &real.argument[trait & PATH_SECOND ? 1 : 0];
    if (!identity_real_path(name, path) || !(trait & NEW_FD && name[1] & O_ACCMODE) ||
        sys_after(path, "/proc/self/fd/"))
        return by_traits(&real, trait);
    return descriptors_opened(forward_unknown(&real));
}

static long dispatch(const struct call *call, unsigned trait, struct registers *registers)
{
    const long *argument = call->argument;
    if (confines_itself((uint64_t)call->number, (uint64_t)argument[0]))
        return 0;
    switch (call->number) {
    case SYS_exit:
        if (agent.spawned)
            threads_exit((int)argument[0]);
        worker_exited((int)argument[0]);
    case SYS_exit_group:
        worker_exited((int)argument[0]);
    case SYS_brk:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_madvise:
        return mappings_change(call);
    case SYS_set_robust_list:
    case SYS_rseq:
        return forward_if(threads_is_later(), call);
    case SYS_rt_sigaction:
        return signals_sigaction(call);
    case SYS_rt_sigprocmask:
        return signals_sigprocmask(call);
    case SYS_sigaltstack:
        return signals_sigaltstack(call, registers->rsp);
    case SYS_clone:
    case SYS_fork:
    case SYS_vfork:
        return threads_clone(call, registers);
    case SYS_clone3: /* every C library then uses clone */
        return -ENOSYS;
    case SYS_close:
        descriptors_realize();
        return sys(SYS_close, descriptors_closed((int)argument[0]));
    case SYS_close_range:
        return close_range_of(call);
    case SYS_pipe:
    case SYS_pipe2:
        return open_pair(call, argument[0]);
    case SYS_socketpair:
        return open_pair(call, argument[3]);
    case SYS_fcntl:
    case SYS_ioctl:
        return control_descriptor(call);
    case SYS_clock_gettime:
    case SYS_clock_getres:
        return sys(call->number, identity_real_clock((int)argument[0]), argument[1]);
    case SYS_getppid:
        return sys(SYS_getppid) == agent.original ? agent.parent : identity_shown(sys(SYS_getppid));
    case SYS_sched_setaffinity: /* Intel PT traces one CPU */
        return ORDERS->translated ? forward_unknown(call) : 0;
    case SYS_sysinfo:
        return describe_system(argument[0]);
    case SYS_umask: {
        descriptors_realize();
        long old = sys(SYS_umask, argument[0]);
        first_umask = first_umask < 0 ? old : first_umask;
        return old;
    }
    case SYS_prlimit64:
        return forward_if(!argument[2], call);
    case SYS_prctl:
        return forward_if(argument[0] == PR_GET_NAME || argument[0] == PR_CAPBSET_READ ||
                              (argument[0] == PR_SET_NAME && threads_is_later()),
                          call);
    case SYS_arch_prctl: /* %gs is the agent's */
        return argument[0] == ARCH_SET_GS ? -EPERM : forward_if(argument[0] == ARCH_GET_FS, call);
    default:
        return trait & (PATH_FIRST | PATH_SECOND) ? by_path(call, trait) : by_traits(call, trait);
    }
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
    long result = answers_give(&call);
    if (result == NO_ANSWER) {
        unsigned trait = (size_t)call.number < COUNT_OF(traits) ? traits[call.number] : 0;
        if (trait & PID_FIRST)
            call.argument[0] = identity_real(call.argument[0]);
        if (trait & PID_SECOND)
            call.argument[1] = identity_real(call.argument[1]);
        if (trait & SIGNALS)
            signals_note_sent();
        result = dispatch(&call, trait, registers);
        if (trait & PID_RESULT)
            result = identity_shown(result);
        delivery_check_fatal();
    }
    if (result == SYSCALL_RESTART)
        registers->rip -= SYSCALL_SIZE;
    else
        registers->rax = (uint64_t)result;
}
