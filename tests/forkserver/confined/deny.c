/* deny.c: runs a command as if on a system that lacks some features.
 *
 *     deny namespaces,mount,landlock,listener COMMAND... */
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 125;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    if (strstr(argv[1], "namespaces")) { /* as Docker does */
        seccomp_rule_add(filter, refuse, SCMP_SYS(unshare), 0);
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
        seccomp_rule_add(filter, refuse, SCMP_SYS(clone), 1,
                         SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
        seccomp_rule_add(filter, refuse, SCMP_SYS(personality), 0);
    }
    if (strstr(argv[1], "mount")) /* as Ubuntu 24.04 does */
        seccomp_rule_add(filter, refuse, SCMP_SYS(mount), 0);
    if (strstr(argv[1], "landlock"))
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(landlock_create_ruleset), 0);
    if (strstr(argv[1], "listener")) /* as WSL2 does, by having the only one allowed */
        seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(tuxcall), 0);
    if (seccomp_load(filter))
        return 125;
    fcntl(seccomp_notify_fd(filter), F_SETFD, 0);
    execvp(argv[2], argv + 2);
    return 125;
}
