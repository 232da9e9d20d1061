/* sockets.h: what is known of a server's sockets. Freestanding.
 *
 * Each IP or Unix socket that a server makes is really one end of a pair of Unix sockets, so the
 * kernel does all the reading, writing and waiting. The other end, its peer, is the client's. A
 * byte in a listener stands for a connection that waits. */
#pragma once
#include "forkserver/common/address.h"

#define SOCKET_LIMIT   128
#define SOCKET_OPTIONS 12

enum transport {
    TRANSPORT_ANY,
    TRANSPORT_TCP,
    TRANSPORT_UDP,
    TRANSPORT_UNIX,
};

/* Where a server takes its input. What is left zero fits any. */
struct service {
    enum transport transport;
    uint16_t port;
    char path[sizeof(struct sockaddr_un)]; /* with @ for the NUL of an abstract name */
};

struct socket {
    uint64_t inode; /* 0: this entry is free */
    int type, protocol;
    bool bound;     /* by bind() or listen() */
    bool ephemeral; /* to a port that it did not choose */
    bool listens, accepted, connected;
    struct address local, remote;
    int peer; /* a descriptor of whoever plays the client, or -1 */

    size_t option_count;
    struct socket_option {
        int level, name, value;
    } options[SOCKET_OPTIONS];
};

struct sockets {
    /* They are what the server asks for, on a loopback of its own, and have no peers. */
    bool real;
    uint16_t ports_given;
    uint32_t count;
    struct socket items[SOCKET_LIMIT];
};

/* The server can overwrite the table, so the count is not trusted. */
#define each_socket(socket, sockets)                                                               \
    for (struct socket * (socket) = (sockets)->items;                                              \
         (socket) < (sockets)->items + MIN((sockets)->count, SOCKET_LIMIT); (socket)++)

/* NULL if there is none. */
struct socket *sockets_find(struct sockets *sockets, uint64_t inode);

static inline bool socket_has_connections(const struct socket *socket)
{
    return socket->type == SOCK_STREAM || socket->type == SOCK_SEQPACKET;
}

/* The type of the pair that stands for it. Unlike a pair for datagrams, this can reach nobody. */
static inline int socket_pair_type(const struct socket *socket)
{
    return socket->type == SOCK_STREAM ? SOCK_STREAM : SOCK_SEQPACKET;
}

/* Whether a client could give it input. */
bool socket_serves(const struct socket *socket);
struct service socket_service(const struct socket *socket);
/* Whether it serves, and fits `wanted`. */
bool socket_offers(const struct socket *socket, const struct service *wanted);
