#include "forkserver/agent/net/wire.h"

#include <asm/ioctls.h>
#include <poll.h>
#include <sys/uio.h>

#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/real_io.h"

#define PART_LIMIT    64
#define RECEIVE_FLAGS (MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)
#define SEND_FLAGS    (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE | MSG_EOR | MSG_CONFIRM)

struct wire wire;

/* The buffers that a call names. */
struct parts {
    struct iovec items[PART_LIMIT];
    size_t count;
    int flags;
};

unsigned wire_events(int fd)
{
    if (fd == wire.listener)
        return wire.is_knocking ? POLLIN | POLLRDNORM : 0;
    unsigned events = POLLOUT | POLLWRNORM;
    if (wire.has_input || wire.client_has_shut)
        events |= POLLIN | POLLRDNORM;
    if (wire.client_has_shut)
        events |= POLLRDHUP | (wire.server_has_shut ? POLLHUP : 0);
    return events;
}

static bool read_list(struct parts *parts, const void *address, size_t count)
{
    parts->count = count;
    return count <= PART_LIMIT && !sys_copy(parts->items, address, count * sizeof(struct iovec));
}

static bool find_parts(struct parts *parts, const struct call *call)
{
    const long *argument = call->argument;
    struct msghdr header;
    parts->flags = 0;
    switch (call->number) {
    case SYS_readv:
    case SYS_writev:
        return read_list(parts, (void *)argument[1], (size_t)argument[2]);
    case SYS_recvmsg:
    case SYS_sendmsg:
        parts->flags = (int)argument[2];
        return !sys_copy(&header, (void *)argument[1], sizeof header) &&
               read_list(parts, header.msg_iov, header.msg_iovlen);
    default:
        if (call->number == SYS_recvfrom || call->number == SYS_sendto)
            parts->flags = (int)argument[3];
        parts->items[0] = (struct iovec){(void *)argument[1], (size_t)argument[2]};
        parts->count = 1;
        return true;
    }
}

/* As a Unix socket without a name does. */
static void give_no_address(const struct call *call, bool is_cut)
{
    if (call->number == SYS_recvfrom && call->argument[4])
        sys_give(call->argument[5], &(socklen_t){0}, sizeof(socklen_t));
    struct msghdr header;
    if (call->number != SYS_recvmsg || sys_copy(&header, (void *)call->argument[1], sizeof header))
        return;
    header.msg_namelen = 0;
    header.msg_controllen = 0;
    header.msg_flags = is_cut ? MSG_TRUNC : 0;
    sys_give(call->argument[1], &header, sizeof header);
}

static long receive(const struct call *call)
{
    struct parts parts;
    if (!find_parts(&parts, call) || parts.flags & ~RECEIVE_FLAGS ||
        (parts.count && !parts.items[0].iov_len))
        return NO_ANSWER;
    if (!wire.has_input && !wire.client_has_shut)
        return -EAGAIN;
    struct bytes rest = wire.input;
    for (const struct iovec *part = parts.items; part < parts.items + parts.count; part++) {
        size_t size = MIN(part->iov_len, rest.size);
        if (sys_copy(part->iov_base, rest.data, size))
            return NO_ANSWER;
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    bool is_stream = wire.socket->type == SOCK_STREAM;
    size_t size = wire.input.size - (!is_stream && parts.flags & MSG_TRUNC ? 0 : rest.size);
    give_no_address(call, !is_stream && rest.size);
    if (!(parts.flags & MSG_PEEK)) {
        wire.input = is_stream ? rest : (struct bytes){0};
        wire.has_input = wire.input.size;
    }
    return (long)size;
}

static long take_output(size_t size)
{
    if (wire.server_has_shut || size > WIRE_CAPACITY - wire.output)
        return NO_ANSWER;
    wire.output += size;
    return (long)size;
}

static long send_parts(const struct call *call)
{
    struct parts parts;
    if (!find_parts(&parts, call) || parts.flags & ~SEND_FLAGS)
        return NO_ANSWER;
    size_t size = 0;
    for (const struct iovec *part = parts.items; part < parts.items + parts.count; part++)
        size += MIN(part->iov_len, WIRE_CAPACITY + 1);
    return take_output(size);
}

static long send_file(const long *argument)
{
    const struct descriptor *source = descriptors_get((int)argument[1]);
    struct stat status = {0};
    off_t offset;
    if (!source || sys_copy(&offset, (void *)argument[2], sizeof offset))
        return NO_ANSWER;
    if (source->is_virtual)
        status = source->file->status;
    else
        sys(SYS_fstat, argument[1], &status);
    if (!S_ISREG(status.st_mode) || offset < 0 || offset > status.st_size)
        return NO_ANSWER;
    long result = take_output(MIN((size_t)(status.st_size - offset), (size_t)argument[3]));
    if (result > 0)
        sys_give(argument[2], &(off_t){offset + result}, sizeof offset);
    return result;
}

static long set_flag(int flag, bool on)
{
    /* A service's flags would have to be put back. */
    if (!wire.socket->accepted)
        return NO_ANSWER;
    wire.flags = on ? wire.flags | flag : wire.flags & ~flag;
    return 0;
}

static long control(int fd, int command, long value)
{
    if (fd == wire.copy && (command == F_GETFD || command == F_SETFD))
        return NO_ANSWER;
    switch (command) {
    case F_GETFL:
        return O_RDWR | (wire.flags & SOCK_NONBLOCK);
    case F_SETFL:
        return value & O_ASYNC ? NO_ANSWER : set_flag(SOCK_NONBLOCK, value & O_NONBLOCK);
    case F_GETFD:
        return wire.flags & SOCK_CLOEXEC ? FD_CLOEXEC : 0;
    case F_SETFD:
        return set_flag(SOCK_CLOEXEC, value & FD_CLOEXEC);
    default:
        return NO_ANSWER;
    }
}

static long answer_request(unsigned request, long place)
{
    int value = (int)wire.input.size;
    if (request == FIONREAD)
        return sys_give(place, &value, sizeof value);
    if (request == FIONBIO && !sys_copy(&value, (void *)place, sizeof value))
        return set_flag(SOCK_NONBLOCK, value);
    return NO_ANSWER;
}

static long describe(long place)
{
    struct stat status = {.st_mode = S_IFSOCK | ACCESSPERMS, .st_nlink = 1, .st_blksize = PAGE};
    return sys_give(place, &status, sizeof status);
}

/* The rules turn accept() into the reading of a byte. */
static long answer_listener(const struct call *call)
{
    if (call->number != SYS_recvfrom)
        return NO_ANSWER;
    long result = wire.is_knocking ? 1 : -EAGAIN;
    wire.is_knocking = false;
    return result;
}

long wire_answer(const struct call *call)
{
    const long *argument = call->argument;
    if ((int)argument[0] == wire.listener)
        return answer_listener(call);
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
        return receive(call);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
        return send_parts(call);
    case SYS_sendfile:
        return send_file(argument);
    case SYS_fcntl:
        return control((int)argument[0], (int)argument[1], argument[2]);
    case SYS_lseek:
        return -ESPIPE;
    case SYS_fstat:
        return describe(argument[1]);
    case SYS_newfstatat:
        return sys_is_empty(argument[1]) ? describe(argument[2]) : NO_ANSWER;
    case SYS_ioctl:
        return answer_request((unsigned)argument[1], argument[2]);
    case SYS_getsockopt:
        return (int)argument[2] == SO_ERROR ? sys_give(argument[3], &(int){0}, sizeof(int))
                                            : NO_ANSWER;
    case SYS_shutdown:
        if ((int)argument[1] != SHUT_WR && (int)argument[1] != SHUT_RDWR)
            return NO_ANSWER;
        wire.server_has_shut = true;
        wire.client_has_shut |= (int)argument[1] == SHUT_RDWR;
        return 0;
    default:
        return NO_ANSWER;
    }
}

static void install(long end, int fd, int flags)
{
    if (fd >= 0)
        descriptors_add(sys(SYS_dup3, end, fd, flags),
                        (struct descriptor){&stream_kind, .own_object = true});
}

static void make_connection_real(void)
{
    long end = peers_make(wire.socket, wire.flags);
    install(end, wire.fd, wire.flags & SOCK_CLOEXEC);
    install(end, wire.copy, 0);
    if (wire.server_has_shut)
        sys(SYS_shutdown, end, SHUT_WR);
    sys(SYS_close, end);
}

void wire_make_real(void)
{
    wire.is_virtual = false;
    if (wire.is_knocking)
        peers_send(peers_service(), (struct bytes){(const uint8_t *)"", 1});
    if (wire.fd < 0 && wire.copy < 0)
        return;
    if (wire.socket->accepted) {
        descriptors_make_real();
        make_connection_real();
    }
    if (wire.has_input)
        peers_send(wire.socket, wire.input);
    if (wire.client_has_shut)
        sys(SYS_shutdown, peers_get(wire.socket), SHUT_WR);
}
