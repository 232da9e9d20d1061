#include "forkserver/common/socket_options.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#define LOOPBACK_SEGMENT 32768
#define BUFFER_SIZE      131072
#define USUAL_HOPS       64

bool socket_options_concern(const struct socket *socket, const struct call *call)
{
    if ((int)call->argument[1] != SOL_SOCKET)
        return socket->local.any.sa_family != AF_UNIX;
    switch ((int)call->argument[2]) {
    case SO_RCVTIMEO:
    case SO_SNDTIMEO:
    case SO_ERROR:
    case SO_PASSCRED:
    case SO_PEERCRED:
    case SO_PEERSEC:
        return false;
    default:
        return true;
    }
}

/* Its index, or the count if the server has not set it. */
static size_t find(const struct socket *socket, int level, int name)
{
    size_t index = 0, count = MIN(socket->option_count, SOCKET_OPTIONS);
    while (index < count &&
           (socket->options[index].level != level || socket->options[index].name != name))
        index++;
    return index;
}

static int own_value(const struct socket *socket, int name)
{
    switch (name) {
    case SO_TYPE:
        return socket->type;
    case SO_DOMAIN:
        return socket->local.any.sa_family;
    case SO_PROTOCOL:
        if (socket->protocol || socket->local.any.sa_family == AF_UNIX)
            return socket->protocol;
        return socket->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
    case SO_ACCEPTCONN:
        return socket->listens;
    case SO_RCVBUF:
    case SO_SNDBUF:
        return BUFFER_SIZE;
    default:
        return 0;
    }
}

int socket_options_value(const struct socket *socket, int level, int name)
{
    size_t index = find(socket, level, name);
    if (index < MIN(socket->option_count, SOCKET_OPTIONS))
        return socket->options[index].value;
    if (level == IPPROTO_TCP && name == TCP_MAXSEG)
        return LOOPBACK_SEGMENT;
    if (level == IPPROTO_IP && name == IP_TTL)
        return USUAL_HOPS;
    return level == SOL_SOCKET ? own_value(socket, name) : 0;
}

long socket_options_get(const struct guest *guest, const struct socket *socket,
                        const struct call *call)
{
    int level = (int)call->argument[1], name = (int)call->argument[2];
    union {
        struct tcp_info info;
        int number;
    } value = {{0}};
    socklen_t size = sizeof value.number, room;
    if (level == IPPROTO_TCP && name == TCP_INFO) {
        value.info.tcpi_state = socket->listens ? TCP_LISTEN : TCP_ESTABLISHED;
        value.info.tcpi_snd_mss = value.info.tcpi_rcv_mss = LOOPBACK_SEGMENT;
        size = sizeof value.info;
    } else if (level == IPPROTO_IP && name == IP_OPTIONS) {
        size = 0;
    } else {
        value.number = socket_options_value(socket, level, name);
        size = level == SOL_SOCKET && name == SO_LINGER ? sizeof(struct linger) : size;
    }
    if (!guest_read(guest, call->argument[4], &room, sizeof room))
        return -EFAULT;
    size = MIN(size, room);
    bool given = guest_write(guest, call->argument[3], &value, size) &&
                 guest_write(guest, call->argument[4], &size, sizeof size);
    return given ? 0 : -EFAULT;
}

long socket_options_set(const struct guest *guest, struct socket *socket, const struct call *call)
{
    struct socket_option option = {(int)call->argument[1], (int)call->argument[2]};
    size_t size = MIN((socklen_t)call->argument[4], sizeof option.value);
    if (!guest_read(guest, call->argument[3], &option.value, size))
        return -EFAULT;
    size_t index = find(socket, option.level, option.name);
    if (index < SOCKET_OPTIONS) {
        socket->options[index] = option;
        socket->option_count = MAX(socket->option_count, index + 1);
    }
    return 0;
}
