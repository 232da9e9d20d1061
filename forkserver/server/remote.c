#include "forkserver/server/remote.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "forkserver/common/abi.h"
#include "forkserver/common/guest.h"
#include "forkserver/common/parcel.h"
#include "forkserver/sandbox/descriptor.h"
#include "forkserver/tracee.h"
#include "util/clock.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define STEP_LIMIT   (10 * NS_PER_SECOND)

/* Let the thread go on to its next stop at a system call. Returns false if it is dying instead,
 * which is left for its follower to learn. */
static bool step(pid_t thread)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    uint64_t deadline = clock_ns() + STEP_LIMIT;
    ptrace(PTRACE_SYSCALL, thread, 0, 0);
    while (clock_ns() < deadline) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)thread, &info, WSTOPPED | WNOHANG | __WALL) ||
            tracee_state(thread) == 'Z')
            return false;
        if (info.si_pid && info.si_status == SYSCALL_STOP)
            return true;
        if (info.si_pid)
            ptrace(PTRACE_SYSCALL, thread, 0, 0);
        else
            sigtimedwait(&children, NULL, &(struct timespec){0, 10 * NS_PER_MS});
    }
    return false;
}

long remote_call(pid_t thread, const struct call *call)
{
    const struct user_regs_struct own = tracee_registers(thread);
    uint64_t mask, all = UINT64_MAX;
    if (ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask))
        return -ESRCH;
    ptrace(PTRACE_SETSIGMASK, thread, sizeof all, &all);
    struct user_regs_struct again = own;
    again.rip -= SYSCALL_SIZE;
    again.rax = SYS_getpid;
    ptrace(PTRACE_SETREGS, thread, 0, &again);
    if (!step(thread))
        return -ESRCH;
    tracee_replace_call(thread, call);
    long result = step(thread) ? (long)tracee_registers(thread).rax : -ESRCH;
    ptrace(PTRACE_SETREGS, thread, 0, &own);
    ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask);
    return result;
}

/* Put one of a single byte in the thread's memory, and return its address. */
static uint64_t place_parcel(pid_t thread, int fd)
{
    uint64_t address = (tracee_scratch(thread) - sizeof(struct parcel)) & ~(sizeof(long) - 1);
    struct parcel parcel = parcel_at(address, 1, fd);
    tracee_write(thread, address, &parcel, sizeof parcel);
    return address;
}

long remote_give(pid_t thread, int door, int fd, bool closes_on_exec)
{
    long result = descriptor_send(door, "", 1, fd);
    if (result)
        return result;
    uint64_t address = place_parcel(thread, -1);
    int flags = MSG_DONTWAIT | (closes_on_exec ? MSG_CMSG_CLOEXEC : 0);
    result = remote_call(thread, &(struct call){SYS_recvmsg, {DOOR_FD, (long)address, flags}});
    struct parcel parcel;
    if (result < 0 || !tracee_read(thread, address, &parcel, sizeof parcel))
        return result < 0 ? result : -EFAULT;
    return parcel.control.fd < 0 ? -EMFILE : parcel.control.fd;
}

long remote_socket(pid_t thread, int door, int family, int type)
{
    long theirs = remote_call(thread, &(struct call){SYS_socket, {family, type | SOCK_CLOEXEC}});
    if (theirs < 0)
        return theirs;
    long address = (long)place_parcel(thread, (int)theirs);
    long result =
        remote_call(thread, &(struct call){SYS_sendmsg, {DOOR_FD, address, MSG_DONTWAIT}});
    remote_call(thread, &(struct call){SYS_close, {theirs}});
    int ours = -1;
    if (result > 0)
        result = descriptor_receive(door, &(char){0}, 1, &ours, &(pid_t){0});
    return result < 0 ? result : ours;
}
