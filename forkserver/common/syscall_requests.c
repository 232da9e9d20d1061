/* syscall_requests.c: the part of the table for calls that do many things, by their request. */
#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <asm/termbits.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>

#include "forkserver/common/syscall_table.h"

/* Newer than the oldest kernel headers that we build with. */
enum {
    FCNTL_DUPFD_QUERY = 1027,
    FCNTL_CREATED_QUERY = 1028,
    PRCTL_GET_MDWE = 66,
    PRCTL_GET_MEMORY_MERGE = 68,
    PRCTL_GET_SHADOW_STACK_STATUS = 74,
    PRCTL_GET_AUXV = 0x41555856,
    ARCH_SHADOW_STACK_STATUS = 0x5005,
};

#define IOCTL_FIEMAP      0xc020660b /* FS_IOC_FIEMAP, without its header's structs */
#define PERSONALITY_QUERY 0xffffffff

bool syscall_is_for_terminals(unsigned request)
{
    bool for_any_file = request == FIONREAD || request == FIONBIO || request == FIONCLEX ||
                        request == FIOCLEX || request == FIOASYNC || request == FIOQSIZE;
    return _IOC_TYPE(request) == 'T' && !for_any_file;
}

static enum effect of_ioctl(unsigned request)
{
    switch (request) {
    case TCGETS:
    case TCGETS2:
    case TCGETA:
    case TIOCGWINSZ:
    case TIOCGPGRP:
    case TIOCGSID:
    case TIOCGETD:
    case TIOCGPTN:
    case TIOCGDEV:
    case TIOCMGET:
    case TIOCOUTQ:
    case FIONREAD:
    case FIOQSIZE:
    case FIGETBSZ:
    case IOCTL_FIEMAP:
    case FS_IOC_GETFLAGS:
    case FS_IOC_GETVERSION:
    case FS_IOC_FSGETXATTR:
    case BLKGETSIZE:
    case BLKGETSIZE64:
    case BLKSSZGET:
    case BLKPBSZGET:
    case BLKBSZGET:
    case BLKROGET:
    case SIOCATMARK:
    case SIOCGIFNAME:
    case SIOCGIFCONF:
    case SIOCGIFFLAGS:
    case SIOCGIFADDR:
    case SIOCGIFNETMASK:
    case SIOCGIFMTU:
    case SIOCGIFHWADDR:
    case SIOCGIFINDEX:
        return EFFECT_LOOKS;
    case FIONBIO:
    case FIOCLEX:
    case FIONCLEX:
    case FICLONE:
    case FICLONERANGE:
        return EFFECT_FILES;
    default:
        return EFFECT_LASTS;
    }
}

static enum effect of_fcntl(int command)
{
    switch (command) {
    case F_GETFD:
    case F_GETFL:
    case F_GETLK:
    case F_OFD_GETLK:
    case F_GETOWN:
    case F_GETOWN_EX:
    case F_GETSIG:
    case F_GETLEASE:
    case F_GETPIPE_SZ:
    case F_GET_SEALS:
    case F_GET_RW_HINT:
    case FCNTL_DUPFD_QUERY:
    case FCNTL_CREATED_QUERY:
        return EFFECT_LOOKS;
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_SETFD:
    case F_SETFL:
    case F_SETLK:
    case F_SETLKW:
        return EFFECT_FILES;
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
    case F_SETPIPE_SZ:
    case F_ADD_SEALS:
        return EFFECT_OBJECT;
    default:
        return EFFECT_LASTS;
    }
}

static enum effect of_prctl(int option, long first)
{
    switch (option) {
    case PR_GET_NAME:
    case PR_GET_PDEATHSIG:
    case PR_GET_DUMPABLE:
    case PR_GET_KEEPCAPS:
    case PR_GET_TIMING:
    case PR_GET_SECCOMP:
    case PR_GET_TSC:
    case PR_GET_SECUREBITS:
    case PR_GET_TIMERSLACK:
    case PR_GET_CHILD_SUBREAPER:
    case PR_GET_NO_NEW_PRIVS:
    case PR_GET_TID_ADDRESS:
    case PR_GET_THP_DISABLE:
    case PR_GET_SPECULATION_CTRL:
    case PR_GET_IO_FLUSHER:
    case PR_CAPBSET_READ:
    case PR_MCE_KILL_GET:
    case PRCTL_GET_MDWE:
    case PRCTL_GET_MEMORY_MERGE:
    case PRCTL_GET_SHADOW_STACK_STATUS:
    case PRCTL_GET_AUXV:
    case PR_SET_VMA:     /* only names memory in /proc */
    case PR_SET_PTRACER: /* only matters to other processes */
        return EFFECT_NONE;
    case PR_CAP_AMBIENT:
        return first == PR_CAP_AMBIENT_IS_SET ? EFFECT_NONE : EFFECT_LASTS;
    case PR_SET_NAME:
    case PR_SET_DUMPABLE:
    case PR_SET_TIMERSLACK:
    case PR_SET_NO_NEW_PRIVS:
        return EFFECT_SETTINGS;
    case PR_SET_SECCOMP:
        return EFFECT_CONFINES;
    default:
        return EFFECT_LASTS;
    }
}

static enum effect of_arch_prctl(int option)
{
    switch (option) {
    case ARCH_GET_FS:
    case ARCH_GET_GS:
    case ARCH_GET_CPUID:
    case ARCH_GET_XCOMP_SUPP:
    case ARCH_GET_XCOMP_PERM:
    case ARCH_SHADOW_STACK_STATUS:
        return EFFECT_NONE;
    case ARCH_SET_GS:
        return EFFECT_SETTINGS;
    default:
        return EFFECT_LASTS;
    }
}

enum effect syscall_effect(const struct call *call)
{
    const long *argument = call->argument;
    switch (call->number) {
    case SYS_ioctl:
        return of_ioctl((unsigned)argument[1]);
    case SYS_fcntl:
        return of_fcntl((int)argument[1]);
    case SYS_prctl:
        return of_prctl((int)argument[0], argument[1]);
    case SYS_arch_prctl:
        return of_arch_prctl((int)argument[0]);
    case SYS_personality:
        return (unsigned)argument[0] == PERSONALITY_QUERY ? EFFECT_NONE : EFFECT_LASTS;
    case SYS_prlimit64:
        return argument[2] ? EFFECT_SETTINGS : EFFECT_NONE;
    case SYS_seccomp:
        return (unsigned)argument[0] <= SECCOMP_SET_MODE_FILTER ? EFFECT_CONFINES : EFFECT_NONE;
    case SYS_signalfd:
    case SYS_signalfd4: /* makes a new one, or changes the one that it is given */
        return (int)argument[0] < 0 ? EFFECT_FILES : EFFECT_LASTS;
    case SYS_landlock_create_ruleset: /* with flags, it only gives the version */
        return argument[2] ? EFFECT_NONE : EFFECT_FILES;
    default:
        return syscall_row(call->number)->effect;
    }
}

struct file_arguments syscall_file_consulted(const struct call *call)
{
    const struct syscall_row *row = syscall_row(call->number);
    if (call->number == SYS_execve)
        return (struct file_arguments){.path = 1};
    if (call->number == SYS_execveat)
        return (struct file_arguments){.descriptor = 1, .path = 2};
    long flags = syscall_argument(call, row->open_flags, O_WRONLY);
    bool only_reads = !(flags & (O_ACCMODE | O_CREAT | O_TRUNC));
    return only_reads || row->effect == EFFECT_LOOKS ? row->files[0] : (struct file_arguments){0};
}
