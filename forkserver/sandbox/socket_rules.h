/* socket_rules.h: seccomp rules about which sockets a target can make. */
#pragma once
#include "forkserver/sandbox/filter.h"

/* Allow only the address families that a network namespace keeps in, which AF_VSOCK and Bluetooth,
 * for example, are not. */
void socket_rules_limit_families(struct filter *filter);

/* Refuse the Unix sockets that could be given an address. That leaves socketpair() for streams. */
void socket_rules_refuse_unix(struct filter *filter);
