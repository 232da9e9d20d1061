/* socket_options.h: getsockopt() and setsockopt() on an emulated socket (network.h). An option is
 * remembered, and has no effect unless a Unix socket knows it. Freestanding. */
#pragma once
#include "forkserver/common/sockets.h"

/* If not, the call is the kernel's to answer. */
bool socket_options_concern(const struct socket *socket, const struct call *call);

long socket_options_get(const struct guest *guest, const struct socket *socket,
                        const struct call *call);
long socket_options_set(const struct guest *guest, struct socket *socket, const struct call *call);

/* What the server has set, or 0. */
int socket_options_value(const struct socket *socket, int level, int name);
