/* network.h: the rules by which pairs of Unix sockets pass for a server's sockets (sockets.h). The
 * server sees a machine with nothing but a loopback, on which every address and port is free, and
 * on which nobody listens. Freestanding. */
#pragma once
#include "forkserver/common/sockets.h"

struct network {
    struct guest guest;
    struct sockets *sockets;

    /* The inode of the socket behind a descriptor of the thread, or 0. */
    uint64_t (*inode_of)(const struct network *network, int fd);
    /* Give the thread one end of a new pair for `socket`, and set the inode and the peer. `flags`
     * are those of accept4(). Returns the descriptor or -errno. */
    long (*create)(const struct network *network, struct socket *socket, int flags);
    /* If the server has closed `socket`, let go of its peer and return true. */
    bool (*release)(const struct network *network, struct socket *socket);
};

/* Whether `call` concerns the rules. If so, make `step->first`, and then call network_finish(). */
bool network_begin(const struct network *network, const struct call *call, struct guest_step *step);
/* Gives the result for the thread. `result` is that of the first call, or 0 without one. */
long network_finish(const struct network *network, const struct guest_step *step, long result);
