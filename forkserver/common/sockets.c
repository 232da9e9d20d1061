#include "forkserver/common/sockets.h"

#include <string.h>

struct socket *sockets_find(struct sockets *sockets, uint64_t inode)
{
    each_socket (socket, sockets)
        if (inode && socket->inode == inode)
            return socket;
    return NULL;
}

bool socket_serves(const struct socket *socket)
{
    if (!socket->inode)
        return false;
    /* A socket for datagrams on any port is a client's. */
    return socket->listens || (socket->type == SOCK_DGRAM && socket->bound && !socket->ephemeral);
}

struct service socket_service(const struct socket *socket)
{
    const struct address *address = &socket->local;
    if (address->any.sa_family != AF_UNIX)
        return (struct service){socket->listens ? TRANSPORT_TCP : TRANSPORT_UDP,
                                address_port(address)};
    struct service service = {TRANSPORT_UNIX};
    memcpy(service.path, address->local.sun_path, sizeof address->local.sun_path);
    if (!service.path[0])
        service.path[0] = '@';
    return service;
}

static bool ends_in(const char *path, const char *end)
{
    size_t length = strlen(path), end_length = strlen(end);
    if (end_length > length || memcmp(path + length - end_length, end, end_length) != 0)
        return false;
    return end_length == length || end[0] == '/' || path[length - end_length - 1] == '/';
}

bool socket_offers(const struct socket *socket, const struct service *wanted)
{
    if (!socket_serves(socket))
        return false;
    struct service own = socket_service(socket);
    return (!wanted->transport || wanted->transport == own.transport) &&
           (!wanted->port || wanted->port == own.port) &&
           (!wanted->path[0] || ends_in(own.path, wanted->path));
}
