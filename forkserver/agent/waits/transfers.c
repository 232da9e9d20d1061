#include "forkserver/agent/waits/transfers.h"

#include <linux/limits.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "util/clock.h"

static long flags_of(const struct call *call)
{
    if (call->number == SYS_sendmsg || call->number == SYS_recvmsg)
        return call->argument[2];
    return call->number == SYS_sendto || call->number == SYS_recvfrom ? call->argument[3] : 0;
}

bool transfers_go_in_parts(const struct waiting *waiting)
{
    bool takes_all = (flags_of(&waiting->call) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    return waiting->awaited == AWAITS_OUTPUT || (waiting->awaited == AWAITS_INPUT && takes_all);
}

/* The size of a transfer, and in `rest` the piece of it that begins after `done` bytes. */
static size_t measure(const struct call *call, size_t done, struct iovec *rest)
{
    const long *argument = call->argument;
    struct iovec single = {(void *)argument[1], (size_t)argument[2]};
    struct msghdr message = {.msg_iov = &single, .msg_iovlen = call->number != SYS_sendmmsg};
    if (call->number == SYS_writev)
        message = (struct msghdr){.msg_iov = single.iov_base, .msg_iovlen = single.iov_len};
    else if (call->number == SYS_sendmsg || call->number == SYS_recvmsg)
        sys_copy(&message, (void *)argument[1], sizeof message);
    size_t total = 0;
    for (size_t i = 0; i < MIN(message.msg_iovlen, UIO_MAXIOV); i++) {
        struct iovec part;
        if (sys_copy(&part, message.msg_iov + i, sizeof part))
            return 0;
        size_t skipped = done - total;
        if (skipped < part.iov_len)
            *rest = (struct iovec){(char *)part.iov_base + skipped, part.iov_len - skipped};
        total += part.iov_len;
    }
    return total;
}

/* The call for one piece of a transfer that has begun. */
static struct call part_of(const struct waiting *waiting, struct iovec piece)
{
    long flags = flags_of(&waiting->call);
    long number = waiting->awaited == AWAITS_INPUT ? SYS_recvfrom : flags ? SYS_sendto : SYS_write;
    return (struct call){
        number, {waiting->call.argument[0], (long)piece.iov_base, (long)piece.iov_len, flags}};
}

static int socket_type(int fd)
{
    int type = 0;
    sys(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type;
}

static long make_without_blocking(const struct call *call, long flags, call_maker *make)
{
    sys(SYS_fcntl, call->argument[0], F_SETFL, flags | O_NONBLOCK);
    long result = make(call);
    sys(SYS_fcntl, call->argument[0], F_SETFL, flags);
    return result;
}

/* Other processes would see a pipe's flags change. One that is ready takes PIPE_BUF bytes anyway.
 */
static long make_part(const struct waiting *waiting, struct iovec rest, long flags,
                      call_maker *make)
{
    int fd = (int)waiting->call.argument[0];
    bool is_shared_pipe = agent.spawned && !socket_type(fd);
    if (is_shared_pipe && sys_poll(fd, POLLOUT)) {
        struct call part =
            part_of(waiting, (struct iovec){rest.iov_base, MIN(rest.iov_len, PIPE_BUF)});
        return make(&part);
    }
    struct call part = waiting->done ? part_of(waiting, rest) : waiting->call;
    return make_without_blocking(&part, flags, make);
}

long transfers_attempt(struct waiting *waiting, call_maker *make)
{
    const struct call *call = &waiting->call;
    int fd = (int)call->argument[0];
    bool writes = waiting->awaited == AWAITS_OUTPUT;
    struct iovec rest = {0};
    size_t total = measure(call, waiting->done, &rest);
    if (writes && total <= PIPE_BUF && !waiting->done && sys_poll(fd, POLLOUT))
        return make(call);
    long flags = sys(SYS_fcntl, fd, F_GETFL);
    if (flags < 0 || flags & O_NONBLOCK)
        return make(call);
    for (;;) {
        long result = make_part(waiting, rest, flags, make);
        if (result <= 0)
            return result == -EAGAIN ? SYSCALL_WAITS : result ? result : (long)waiting->done;
        waiting->done += (size_t)result;
        if (waiting->done >= total || (!writes && socket_type(fd) != SOCK_STREAM))
            return (long)waiting->done;
        measure(call, waiting->done, &rest);
    }
}

uint64_t transfers_time_limit(const struct waiting *waiting)
{
    struct timeval limit = {0};
    if (waiting->awaited == AWAITS_INPUT || waiting->awaited == AWAITS_OUTPUT)
        sys(SYS_getsockopt, waiting->call.argument[0], SOL_SOCKET,
            waiting->awaited == AWAITS_INPUT ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
            &(socklen_t){sizeof limit});
    return clock_timeval_to_ns(limit);
}
