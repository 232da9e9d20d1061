/* wire.h: the service and its connection while they exist only in memory (shortcut.h).
 *
 * It does what the kernel would for their pairs (common/sockets.h). The connection's number is held
 * by a descriptor of /dev/null. */
#pragma once
#include "forkserver/agent/net/peers.h"

/* The most that is on its way at once. A pair has room for more. */
#define WIRE_CAPACITY (64 * KIB)

struct wire {
    bool is_virtual;
    int listener; /* the service's descriptor, if it listens; else -1 */
    bool is_knocking;

    /* The connection, or a service for datagrams. */
    int fd;                /* -1 before it is accepted, and once it is closed */
    int copy;              /* another descriptor of it, or -1 */
    struct socket *socket; /* NULL before it is accepted */
    int flags;             /* SOCK_NONBLOCK and SOCK_CLOEXEC */
    bool has_input;        /* which may be an empty datagram */
    struct bytes input;
    size_t output; /* how much the server has written that the client has not taken */
    bool client_has_shut, server_has_shut, is_closed;
};
extern struct wire wire;

/* Whether `fd` is the connection, or the service for datagrams. */
static inline bool wire_carries(int fd)
{
    return fd >= 0 && (fd == wire.fd || fd == wire.copy);
}

/* What poll() would say of the descriptor, which is the listener or `fd`. */
unsigned wire_events(int fd);

/* The result of a call that reads from one of those or writes to it, or asks about it: -EAGAIN if
 * it would block, and NO_ANSWER if it needs the kernel. */
long wire_answer(const struct call *call);

/* Make the kernel agree with all this, for the rest of the run. */
void wire_make_real(void);
