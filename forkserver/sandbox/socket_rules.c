#include "forkserver/sandbox/socket_rules.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

void socket_rules_limit_families(struct filter *filter)
{
    static const int families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_ALG};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        filter_add(filter, SECCOMP_RET_ALLOW, CALL_IS(SYS_socket), ARGUMENT_IS(0, families[i]));
    filter_add(filter, FAIL_WITH(EAFNOSUPPORT), CALL_IS(SYS_socket));
    filter_add(filter, SECCOMP_RET_ALLOW, CALL_IS(SYS_socketpair), ARGUMENT_IS(0, AF_UNIX));
    filter_add(filter, FAIL_WITH(EAFNOSUPPORT), CALL_IS(SYS_socketpair));
}

void socket_rules_refuse_unix(struct filter *filter)
{
    const uint32_t type = ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK);
    const uint32_t refuse = FAIL_WITH(EACCES);
    filter_add(filter, refuse, CALL_IS(SYS_socket), ARGUMENT_IS(0, AF_UNIX));
    filter_add(filter, refuse, CALL_IS(SYS_socketpair), ARGUMENT_BITS(1, type, SOCK_DGRAM));
    filter_add(filter, refuse, CALL_IS(SYS_socketpair), ARGUMENT_BITS(1, type, SOCK_RAW));
}
