/* started_server.h: a server as its start-up has left it, for the agent. Freestanding. */
#pragma once
#include "forkserver/common/channel.h"
#include "forkserver/common/privileges.h"
#include "forkserver/common/sockets.h"

struct started_server {
    struct service wanted;
    uint64_t service; /* the inode of the socket that takes the input; 0 if it is still to come */
    struct privileges privileges;
    struct sockets sockets;
};

_Static_assert(sizeof(struct started_server) <= sizeof((struct orders *)0)->server, "it fits");
