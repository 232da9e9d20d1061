#include "forkserver/tracee.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "forkserver/procfs.h"
#include "props/pins.h"
#include "util/alloc.h"

#define BELOW_RED_ZONE 256

bool tracee_read(pid_t tid, uint64_t address, void *out, size_t size)
{
    struct iovec ours = {out, size};
    struct iovec theirs = {(void *)address, size};
    return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

bool tracee_write(pid_t tid, uint64_t address, const void *data, size_t size)
{
    struct iovec ours = {(void *)data, size};
    struct iovec theirs = {(void *)address, size};
    return process_vm_writev(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

uint64_t tracee_word(pid_t tid, uint64_t address)
{
    uint64_t word = 0;
    tracee_read(tid, address, &word, sizeof word);
    return word;
}

struct user_regs_struct tracee_registers(pid_t tid)
{
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGS, tid, 0, &registers);
    return registers;
}

uint64_t tracee_scratch(pid_t tid)
{
    return tracee_registers(tid).rsp - BELOW_RED_ZONE;
}

void tracee_replace_call(pid_t tid, const struct call *call)
{
    struct user_regs_struct registers = tracee_registers(tid);
    unsigned long long *places[] = {&registers.rdi, &registers.rsi, &registers.rdx,
                                    &registers.r10, &registers.r8,  &registers.r9};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        *places[i] = (unsigned long long)call->argument[i];
    registers.orig_rax = (unsigned long long)call->number;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
}

struct stat tracee_file(pid_t tid, int descriptor, uint64_t path)
{
    char name[PATH_MAX] = "";
    if (path) /* this reads as far as the memory goes */
        tracee_read(tid, path, name, sizeof name - 1);
    AUTO_FREE char *seen_here =
        name[0] == '/' ? alloc_format("/proc/%d/root%s", tid, name)
        : descriptor == AT_FDCWD
            ? alloc_format("/proc/%d/cwd/%s", tid, name)
            : alloc_format("/proc/%d/fd/%d%s%s", tid, descriptor, name[0] ? "/" : "", name);
    struct stat status = {0};
    stat(seen_here, &status);
    return status;
}

struct stat tracee_descriptor(pid_t tid, int descriptor)
{
    return tracee_file(tid, descriptor, 0);
}

static char *read_link(const char *link)
{
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path - 1);
    return alloc_copy(path, (size_t)MAX(length, 0));
}

char *tracee_path(pid_t tid, int descriptor, uint64_t path)
{
    char name[PATH_MAX] = "";
    tracee_read(tid, path, name, sizeof name - 1);
    if (!name[0])
        return NULL;
    if (name[0] == '/')
        return alloc_format("%s", name);
    AUTO_FREE char *link = descriptor == AT_FDCWD ? alloc_format("/proc/%d/cwd", tid)
                                                  : alloc_format("/proc/%d/fd/%d", tid, descriptor);
    AUTO_FREE char *directory = read_link(link);
    return alloc_format("%s/%s", strcmp(directory, "/") ? directory : "", name);
}

char *tracee_program(pid_t tid)
{
    AUTO_FREE char *link = alloc_format("/proc/%d/exe", tid);
    AUTO_FREE char *path = read_link(link);
    return alloc_format("%s", pins_real_path(path));
}

char tracee_state(pid_t tid)
{
    AUTO_FREE char *name = alloc_format("task/%d/stat", tid);
    AUTO_FREE char *text = procfs_read(tid, name, NULL);
    const char *name_end = strrchr(text, ')');
    return name_end ? name_end[2] : '\0';
}

bool tracee_is_thread_of(pid_t process, pid_t tid)
{
    return tgkill(process, tid, 0) == 0;
}

pid_t tracee_process(pid_t tid)
{
    AUTO_FREE char *status = procfs_read(tid, "status", NULL);
    const char *line = strstr(status, "\nTgid:");
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : tid;
}

bool tracee_starts_thread(pid_t tid, const struct call *call)
{
    uint64_t flags = call->number == SYS_clone ? (uint64_t)call->argument[0] : 0;
    if (call->number == SYS_clone3)
        tracee_read(tid, (uint64_t)call->argument[0], &flags, sizeof flags);
    return flags & CLONE_THREAD;
}

bool tracee_starts_process(pid_t tid, const struct call *call)
{
    long number = call->number;
    return (number == SYS_clone || number == SYS_clone3 || number == SYS_fork ||
            number == SYS_vfork) &&
           !tracee_starts_thread(tid, call);
}
