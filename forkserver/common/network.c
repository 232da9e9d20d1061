#include "forkserver/common/network.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "forkserver/common/datagrams.h"
#include "forkserver/common/socket_options.h"

#define TYPE_FLAGS      (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define FIRST_FREE_PORT 50000

static struct socket *free_entry(const struct network *network)
{
    struct sockets *sockets = network->sockets;
    uint32_t index = __atomic_fetch_add(&sockets->count, 1, __ATOMIC_RELAXED);
    if (index < SOCKET_LIMIT)
        return &sockets->items[index];
    each_socket (socket, sockets)
        if (!socket->inode || network->release(network, socket))
            return socket;
    return NULL;
}

/* `real` is the descriptor that the kernel has made for it, if the sockets are real. */
static long add_socket(const struct network *network, const struct socket *model, int flags,
                       long real)
{
    bool is_real = network->sockets->real;
    struct socket *socket = free_entry(network);
    if (!socket)
        return is_real ? real : -EMFILE;
    *socket = *model;
    socket->peer = -1;
    socket->inode = is_real ? network->inode_of(network, (int)real) : 0;
    return is_real ? real : network->create(network, socket, flags);
}

static long finish_socket(const struct network *network, const long *argument, long real)
{
    int family = (int)argument[0], type = (int)argument[1] & ~TYPE_FLAGS;
    struct socket model = {.type = type, .protocol = (int)argument[2]};
    model.local = address_unbound(family);
    if (type == SOCK_RAW && family != AF_UNIX && !network->sockets->real)
        return -EPERM;
    return add_socket(network, &model, (int)argument[1] & TYPE_FLAGS, real);
}

/* The same ports come in every launch, which those of the kernel would not. */
static void give_port(struct sockets *sockets, struct socket *socket)
{
    if (socket->local.any.sa_family == AF_UNIX || address_port(&socket->local))
        return;
    address_set_port(&socket->local, FIRST_FREE_PORT + sockets->ports_given++);
    socket->ephemeral = true;
}

/* Servers go on to set the mode and the owner of a Unix socket's file. Landlock lets only a regular
 * one be made in its shadow. */
static long make_file(const struct guest *guest, const struct address *address)
{
    long path = guest_place(guest, address->local.sun_path, sizeof address->local.sun_path + 1);
    long result = guest_call(guest, SYS_mknod, path, S_IFSOCK | ACCESSPERMS);
    if (result == -EACCES) {
        result = guest_call(guest, SYS_open, path, O_WRONLY | O_CREAT | O_EXCL, ACCESSPERMS);
        if (result >= 0)
            result = guest_call(guest, SYS_close, result);
    }
    return result == -EEXIST ? -EADDRINUSE : result;
}

static long bind_to(const struct network *network, struct socket *socket, long fd,
                    const struct address *address)
{
    const struct guest *guest = &network->guest;
    if (socket->bound)
        return -EINVAL;
    if (address->any.sa_family != socket->local.any.sa_family)
        return -EAFNOSUPPORT;
    struct socket bound = *socket;
    bound.bound = true;
    bound.local = *address;
    give_port(network->sockets, &bound);
    long result = 0;
    if (network->sockets->real) {
        if (!address_is_local(address))
            bound.local = address_loopback(&bound.local);
        socklen_t size = MIN(bound.local.size, sizeof bound.local.local);
        result = guest_call(guest, SYS_bind, fd, guest_place(guest, bound.local.text, size), size);
    } else if (address->any.sa_family == AF_UNIX && address->local.sun_path[0]) {
        result = make_file(guest, address);
    }
    if (!result)
        *socket = bound;
    return result;
}

static long finish_bind(const struct network *network, struct socket *socket, const long *argument)
{
    struct address address;
    long result = address_read(&address, &network->guest, argument[1], argument[2]);
    /* Old programs leave the family out. */
    if (address.any.sa_family == AF_UNSPEC && socket->local.any.sa_family == AF_INET) {
        address.any.sa_family = AF_INET;
        address.size = sizeof address.v4;
        result = 0;
    }
    return result ? result : bind_to(network, socket, argument[0], &address);
}

static long finish_listen(const struct network *network, struct socket *socket,
                          const struct call *call)
{
    if (!socket_has_connections(socket))
        return -EOPNOTSUPP;
    if (socket->connected || (!socket->bound && socket->local.any.sa_family == AF_UNIX))
        return -EINVAL;
    long result = socket->bound ? 0 : bind_to(network, socket, call->argument[0], &socket->local);
    if (!result && network->sockets->real)
        result = network->guest.call(&network->guest, call);
    socket->listens |= !result;
    return result;
}

static long give_address(const struct guest *guest, const struct address *address,
                         const long *argument)
{
    socklen_t room;
    if (!guest_read(guest, argument[2], &room, sizeof room))
        return -EFAULT;
    return address_give(address, guest, argument[1], room, argument[2]);
}

static long finish_accept(const struct network *network, const struct socket *listener,
                          const struct call *call, long knocks)
{
    if (!knocks)
        return -EINVAL;
    struct socket model = *listener;
    model.listens = false;
    model.accepted = model.connected = true;
    model.local = address_reached(&listener->local);
    model.remote = address_of_client(&listener->local);
    if (call->argument[1] && give_address(&network->guest, &model.remote, call->argument))
        return -EFAULT;
    int flags = call->number == SYS_accept4 ? (int)call->argument[3] & TYPE_FLAGS : 0;
    return add_socket(network, &model, flags, -1);
}

static long finish_connect(const struct network *network, struct socket *socket,
                           const long *argument)
{
    struct address address;
    long result = address_read(&address, &network->guest, argument[1], argument[2]);
    if (address.any.sa_family == AF_UNSPEC && result != -EFAULT) {
        socket->connected = socket->accepted;
        return 0;
    }
    if (result)
        return result;
    if (socket->accepted || socket->listens)
        return -EISCONN;
    if (address.any.sa_family == AF_UNIX)
        return address.local.sun_path[0] ? -ENOENT : -ECONNREFUSED;
    if (!address_is_local(&address))
        return -ENETUNREACH;
    if (socket_has_connections(socket))
        return -ECONNREFUSED;
    give_port(network->sockets, socket);
    socket->local = address_reached(&socket->local);
    socket->remote = address;
    socket->connected = true;
    return 0;
}

static bool is_emulated_family(int family)
{
    return family == AF_INET || family == AF_INET6 || family == AF_UNIX;
}

/* Whether a call may concern the rules, if its descriptor is a socket of theirs. */
static bool may_concern(const struct network *network, const struct call *call)
{
    switch (call->number) {
    case SYS_bind:
    case SYS_listen:
        return true;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_getsockname:
    case SYS_getpeername:
    case SYS_getsockopt:
    case SYS_setsockopt:
    case SYS_shutdown:
        return !network->sockets->real;
    default:
        return !network->sockets->real && datagrams_may_concern(call);
    }
}

bool network_begin(const struct network *network, const struct call *call, struct guest_step *step)
{
    const long *argument = call->argument;
    if (call->number == SYS_socket) {
        *step = (struct guest_step){*call, network->sockets->real ? *call : (struct call){NO_CALL}};
        return is_emulated_family((int)argument[0]);
    }
    if (!may_concern(network, call))
        return false;
    const struct socket *socket =
        sockets_find(network->sockets, network->inode_of(network, (int)argument[0]));
    if (!socket)
        return false;
    *step = (struct guest_step){*call, {NO_CALL}, (size_t)(socket - network->sockets->items)};
    switch (call->number) {
    case SYS_accept:
    case SYS_accept4:
        if (socket->listens)
            step->first = (struct call){SYS_recvfrom, {argument[0], network->guest.scratch - 1, 1}};
        return true;
    case SYS_shutdown: /* a listener's pair has to serve the next run too */
        return !socket->accepted;
    case SYS_getsockopt:
    case SYS_setsockopt:
        return socket_options_concern(socket, call);
    default:
        return !datagrams_may_concern(call) || datagrams_begin(&network->guest, socket, step);
    }
}

long network_finish(const struct network *network, const struct guest_step *step, long result)
{
    const struct guest *guest = &network->guest;
    const struct call *call = &step->asked;
    struct socket *socket = &network->sockets->items[step->socket];
    if (result < 0)
        return result;
    switch (call->number) {
    case SYS_socket:
        return finish_socket(network, call->argument, result);
    case SYS_bind:
        return finish_bind(network, socket, call->argument);
    case SYS_listen:
        return finish_listen(network, socket, call);
    case SYS_accept:
    case SYS_accept4:
        return finish_accept(network, socket, call, result);
    case SYS_connect:
        return finish_connect(network, socket, call->argument);
    case SYS_shutdown:
        return socket->listens || socket->connected ? 0 : -ENOTCONN;
    case SYS_getsockname:
        return give_address(guest, &socket->local, call->argument);
    case SYS_getpeername:
        return socket->connected ? give_address(guest, &socket->remote, call->argument) : -ENOTCONN;
    case SYS_getsockopt:
        return socket_options_get(guest, socket, call);
    case SYS_setsockopt:
        return socket_options_set(guest, socket, call);
    default:
        return datagrams_finish(guest, socket, step, result);
    }
}
