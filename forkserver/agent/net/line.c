#include "forkserver/agent/net/line.h"

#include <asm/ioctls.h>
#include <linux/sockios.h>

#include "forkserver/agent/net/shortcut.h"

static struct line line;
static const struct socket *far_end; /* NULL until the line is open */

/* With an early snapshot, the run itself opens it. */
static const struct socket *find_service(void)
{
    if (peers_service())
        return peers_service();
    each_socket (socket, SOCKETS)
        if (socket_offers(socket, &STARTED->wanted) && !peers_is_closed(socket))
            return socket;
    return NULL;
}

static enum line_state knock(void)
{
    const struct socket *service = find_service();
    if (!service)
        return LINE_CLOSED;
    SERVED->has_knocked = true;
    line.has_connection = service->listens;
    line.is_stream = service->type == SOCK_STREAM;
    if (!service->listens) {
        far_end = service;
        return LINE_OPEN;
    }
    if (wire.is_virtual) {
        wire.is_knocking = true;
        shortcut_stir();
    } else {
        peers_send(service, (struct bytes){(const uint8_t *)"", 1});
    }
    return LINE_KNOCKED;
}

static enum line_state open_line(struct line *self)
{
    (void)self;
    if (!SERVED->has_knocked)
        return knock();
    each_socket (socket, SOCKETS)
        if (socket->accepted && !far_end)
            far_end = socket;
    return far_end ? LINE_OPEN : LINE_CLOSED;
}

static long receive(struct line *self)
{
    (void)self;
    static uint8_t dropped[16 * KIB] PLACED(large);
    size_t output = wire.output;
    wire.output = 0;
    if (output || wire.is_closed || wire.server_has_shut)
        return (long)output;
    if (wire.is_virtual)
        return -EAGAIN;
    return sys(SYS_recvfrom, peers_get(far_end), dropped, sizeof dropped, MSG_DONTWAIT);
}

static long send_bytes(struct line *self, struct bytes bytes)
{
    (void)self;
    if (bytes.size > WIRE_CAPACITY)
        shortcut_end();
    if (!wire.is_virtual)
        return peers_send(far_end, bytes);
    wire.input = bytes;
    wire.has_input = true;
    shortcut_stir();
    return (long)bytes.size;
}

static bool is_unread(struct line *self)
{
    (void)self;
    int unread = wire.is_virtual && wire.has_input;
    if (!wire.is_virtual)
        sys(SYS_ioctl, peers_get(far_end), SIOCOUTQ, &unread);
    return unread;
}

static void hang_up(struct line *self)
{
    (void)self;
    if (wire.is_virtual) {
        wire.client_has_shut = true;
        shortcut_stir();
    } else {
        sys(SYS_shutdown, peers_get(far_end), SHUT_WR);
    }
}

struct line *line_begin(void)
{
    line = (struct line){open_line, receive, send_bytes, is_unread, hang_up};
    far_end = NULL;
    return &line;
}
