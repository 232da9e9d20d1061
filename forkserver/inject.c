#include "forkserver/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/embed.h"

#define NO_SYSCALL UINT64_MAX

EMBED(agent_image, "agent/agent.bin")

/* Load `registers` and run to the end of the next system call. Returns its result. */
static long finish_syscall(pid_t pid, struct user_regs_struct registers)
{
    ptrace(PTRACE_SETREGS, pid, 0, &registers);
    struct __ptrace_syscall_info info = {0};
    while (info.op != PTRACE_SYSCALL_INFO_EXIT) {
        int status;
        if (ptrace(PTRACE_SYSCALL, pid, 0, 0) ||
            TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) < 0 ||
            ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info) < 0)
            return -ESRCH;
    }
    return info.exit.rval;
}

/* `registers` point at a syscall instruction. */
static long call(pid_t pid, struct user_regs_struct registers, long number,
                 const uint64_t argument[4])
{
    registers.rax = (uint64_t)number;
    registers.rdi = argument[0];
    registers.rsi = argument[1];
    registers.rdx = argument[2];
    registers.r10 = argument[3];
    registers.r9 = 0;
    return finish_syscall(pid, registers);
}

/* Returns the channel's descriptor in the target. */
static long load_agent(pid_t pid, int memory, struct user_regs_struct at)
{
    struct bytes image = agent_image();
    long result = call(pid, at, SYS_mmap,
                       (uint64_t[4]){AGENT_BASE, AGENT_SIZE, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE});
    if (result < 0)
        return result;
    if (pwrite(memory, image.data, image.size, AGENT_BASE) < 0)
        return -errno;
    result = call(pid, at, SYS_mprotect,
                  (uint64_t[4]){AGENT_BASE, AGENT_CODE_SIZE, PROT_READ | PROT_EXEC});
    if (result < 0)
        return result;
    const uint64_t empty_name = AGENT_SPARE_PAGE;
    return call(pid, at, SYS_memfd_create,
                (uint64_t[4]){empty_name, MFD_CLOEXEC | MFD_ALLOW_SEALING});
}

int inject_agent(const held_threads *threads, int memory, int *theirs, struct error *error)
{
    const struct held_thread *point = threads->items;
    while (!point->is_point)
        point++;
    struct user_regs_struct registers = tracee_registers(point->tid);
    registers.orig_rax = NO_SYSCALL;
    finish_syscall(point->tid, registers);
    registers.rip -= SYSCALL_SIZE;

    *theirs = (int)load_agent(point->tid, memory, registers);
    if (*theirs < 0)
        return error_set(error, *theirs, "cannot put the agent into the target at %#x: %s%s",
                         AGENT_BASE, strerror(-*theirs),
                         *theirs == -ENOMEM ? ". Raise the limit of -m" : "");
    AUTO_FREE char *path = alloc_format("/proc/%d/fd/%d", point->tid, *theirs);
    int ours = open(path, O_RDWR | O_CLOEXEC);
    return ours < 0 ? error_system(error, "cannot share memory with the target") : ours;
}

/* Give a thread the arguments of server_main(). */
static void lead_to_agent(pid_t tid, int fd, size_t index)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &(uint64_t){UINT64_MAX});
    struct user_regs_struct registers = tracee_registers(tid);
    registers.orig_rax = NO_SYSCALL;
    registers.rip = AGENT_BASE;
    registers.rdi = (uint64_t)fd;
    registers.rsi = index;
    registers.rdx = mask;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
}

static void run_to_end(pid_t tid)
{
    int status;
    while (!ptrace(PTRACE_CONT, tid, 0, 0) && TEMP_FAILURE_RETRY(waitpid(tid, &status, __WALL)) > 0)
        continue;
}

/* They share the agent's first stack, so they go one by one. */
void inject_start(const held_threads *threads, int theirs)
{
    for (size_t index = threads->count; index--;) {
        pid_t tid = threads->items[index].tid;
        lead_to_agent(tid, theirs, index);
        if (index)
            run_to_end(tid);
        else
            ptrace(PTRACE_DETACH, tid, 0, 0);
    }
}
