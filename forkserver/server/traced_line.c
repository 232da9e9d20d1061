#include "forkserver/server/traced_line.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "util/alloc.h"
#include "util/file.h"

static bool connect_for_real(const struct traced_line *traced)
{
    const struct socket *service = traced->service;
    int fd = service->peer;
    int file = traced->emulation->files[service - traced->emulation->sockets.items];
    struct address own = address_of_client(&service->local);
    struct address far = address_reached(&service->local);
    if (file >= 0) {
        snprintf(far.local.sun_path, sizeof far.local.sun_path, "/proc/self/fd/%d", file);
        far.size = sizeof far.local;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){1}, sizeof(struct timeval));
    /* An answer to a datagram needs a name to go to. */
    if (own.any.sa_family != AF_UNIX || !socket_has_connections(service))
        (void)!bind(fd, &own.any, own.size);
    return connect(fd, &far.any, far.size) == 0;
}

static enum line_state open_line(struct line *line)
{
    struct traced_line *traced = (struct traced_line *)line;
    struct sockets *sockets = &traced->emulation->sockets;
    const struct socket *service = traced->service;
    if (!traced->has_knocked) {
        traced->has_knocked = true;
        if (sockets->real ? connect_for_real(traced) : !service->listens)
            traced->fd = service->peer;
        else if (!sockets->real)
            send(service->peer, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        return LINE_KNOCKED;
    }
    each_socket (socket, sockets)
        if (socket->accepted && traced->fd < 0)
            traced->fd = socket->peer;
    return traced->fd < 0 ? LINE_CLOSED : LINE_OPEN;
}

static long receive(struct line *line)
{
    struct traced_line *traced = (struct traced_line *)line;
    uint8_t buffer[64 * KIB];
    /* Or the server's kernel would hold small answers back. */
    setsockopt(traced->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    ssize_t size = recv(traced->fd, buffer, sizeof buffer, MSG_DONTWAIT);
    if (size < 0)
        return -errno;
    if (size)
        transcript_add(&traced->transcript, false, (struct bytes){buffer, (size_t)size});
    return size;
}

static long send_bytes(struct line *line, struct bytes bytes)
{
    struct traced_line *traced = (struct traced_line *)line;
    ssize_t size = send(traced->fd, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0)
        return -errno;
    transcript_add(&traced->transcript, true, (struct bytes){bytes.data, (size_t)size});
    return size;
}

/* Whether a table in /proc/net shows bytes or connections that wait at the port. */
static bool has_queue(const char *path, uint16_t port)
{
    AUTO_FREE char *table = NULL;
    if (file_read(path, MIB, &table, NULL, &(struct error){0}))
        return false;
    for (const char *row = table; (row = strchr(row + 1, '\n'));) {
        char own_port[8], queue[16];
        if (sscanf(row, " %*s %*[^:]:%7s %*s %*s %*[^:]:%15s", own_port, queue) == 2 &&
            strtoul(own_port, NULL, 16) == port && strtoul(queue, NULL, 16))
            return true;
    }
    return false;
}

static bool is_unread(struct line *line)
{
    const struct traced_line *traced = (struct traced_line *)line;
    const struct emulation *emulation = traced->emulation;
    const struct address *address = &traced->service->local;
    if (!emulation->sockets.real || address->any.sa_family == AF_UNIX) {
        int unread = 0;
        ioctl(traced->fd, SIOCOUTQ, &unread);
        return unread;
    }
    const struct emulated_thread *newest = &emulation->threads.items[emulation->threads.count - 1];
    AUTO_FREE char *path =
        alloc_format("/proc/%d/net/%s%s", newest->tid, line->has_connection ? "tcp" : "udp",
                     address->any.sa_family == AF_INET6 ? "6" : "");
    return has_queue(path, address_port(address));
}

static void hang_up(struct line *line)
{
    shutdown(((struct traced_line *)line)->fd, SHUT_WR);
}

void traced_line_init(struct traced_line *traced, struct emulation *emulation,
                      const struct socket *service)
{
    *traced = (struct traced_line){
        .line = {open_line, receive, send_bytes, is_unread, hang_up, service->listens,
                 service->type == SOCK_STREAM},
        .fd = -1,
        .emulation = emulation,
        .service = service,
    };
}
