#include "forkserver/injected_call.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/file.h"

bool injected_patch(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", tid);
    AUTO_CLOSE int memory = open(path, O_WRONLY | O_CLOEXEC);
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Run the system call at which `registers` point. Returns its result. */
static long step(pid_t tid, const struct user_regs_struct *registers)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGTRAP);
    ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &before);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &all);
    ptrace(PTRACE_SETREGS, tid, 0, registers);
    int status = 0;
    bool stepped = !ptrace(PTRACE_SINGLESTEP, tid, 0, 0) &&
                   TEMP_FAILURE_RETRY(waitpid(tid, &status, __WALL)) == tid && WIFSTOPPED(status);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &before);
    return stepped ? (long)tracee_registers(tid).rax : -ESRCH;
}

long injected_call(pid_t tid, struct call call)
{
    static const uint8_t instruction[] = {0x0f, 0x05};
    uint8_t code[sizeof instruction];
    struct user_regs_struct before = tracee_registers(tid);
    if (!tracee_read(tid, before.rip, code, sizeof code) ||
        !injected_patch(tid, before.rip, instruction, sizeof instruction))
        return -EFAULT;
    tracee_replace_call(tid, &call);
    struct user_regs_struct registers = tracee_registers(tid);
    registers.rax = registers.orig_rax;
    long result = step(tid, &registers);
    injected_patch(tid, before.rip, code, sizeof code);
    ptrace(PTRACE_SETREGS, tid, 0, &before);
    return result;
}

void injected_leave_exec(pid_t tid)
{
    struct user_regs_struct registers = tracee_registers(tid);
    step(tid, &registers);
}
