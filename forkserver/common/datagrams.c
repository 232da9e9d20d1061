#include "forkserver/common/datagrams.h"

#include <errno.h>
#include <string.h>

#include "forkserver/common/socket_options.h"

#define LOOPBACK_INDEX 1

#define FIELD(header, name) ((header) + (long)offsetof(struct msghdr, name))

bool datagrams_may_concern(const struct call *call)
{
    if (call->number == SYS_recvfrom || call->number == SYS_sendto)
        return call->argument[4];
    return call->number == SYS_recvmsg || call->number == SYS_recvmmsg ||
           call->number == SYS_sendmsg || call->number == SYS_sendmmsg;
}

static bool is_unreachable(const struct guest *guest, long place, long size)
{
    struct address address;
    return place && !address_read(&address, guest, place, size) && !address_is_local(&address);
}

/* TCP ignores an address to send to, which a Unix socket would refuse. */
static bool begin_on_stream(const struct guest *guest, struct guest_step *step)
{
    struct call *first = &step->first;
    *first = step->asked;
    first->argument[4] = first->argument[5] = 0;
    struct msghdr header;
    if (first->number != SYS_sendmsg ||
        !guest_read(guest, first->argument[1], &header, sizeof header) || !header.msg_name)
        return first->number == SYS_sendto;
    header.msg_name = NULL;
    first->argument[1] = guest_place(guest, &header, sizeof header);
    return true;
}

bool datagrams_begin(const struct guest *guest, const struct socket *socket,
                     struct guest_step *step)
{
    const struct call *call = &step->asked;
    const long *argument = call->argument;
    if (socket_has_connections(socket))
        return begin_on_stream(guest, step);
    if (call->number == SYS_sendto)
        return is_unreachable(guest, argument[4], argument[5]);
    if (call->number == SYS_recvfrom) {
        socklen_t room = 0;
        guest_read(guest, argument[5], &room, sizeof room);
        step->address_room = room;
        step->first = *call;
        return true;
    }
    struct msghdr header;
    if (!guest_read(guest, argument[1], &header, sizeof header))
        return false;
    if (call->number == SYS_sendmsg || call->number == SYS_sendmmsg)
        return is_unreachable(guest, (long)header.msg_name, header.msg_namelen);
    step->address_room = header.msg_namelen;
    step->control_room = header.msg_controllen;
    /* There is never more than one to receive, and a struct mmsghdr starts with its header. */
    long flags = call->number == SYS_recvmsg ? argument[2] : argument[3] & ~MSG_WAITFORONE;
    step->first = (struct call){SYS_recvmsg, {argument[0], argument[1], flags}};
    return true;
}

/* Tell where the datagram has arrived, if the server has asked for that. */
static void give_destination(const struct guest *guest, const struct socket *socket, long header,
                             long place, size_t room)
{
    struct address reached = address_reached(&socket->local);
    struct {
        size_t length;
        int level, type;
        union {
            struct in6_pktinfo v6;
            struct in_pktinfo v4;
        };
    } control = {0};
    if (reached.any.sa_family == AF_INET && socket_options_value(socket, IPPROTO_IP, IP_PKTINFO)) {
        control.length = CMSG_LEN(sizeof control.v4);
        control.level = IPPROTO_IP;
        control.type = IP_PKTINFO;
        control.v4 = (struct in_pktinfo){LOOPBACK_INDEX, reached.v4.sin_addr, reached.v4.sin_addr};
    } else if (socket_options_value(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO)) {
        control.length = CMSG_LEN(sizeof control.v6);
        control.level = IPPROTO_IPV6;
        control.type = IPV6_PKTINFO;
        control.v6 = (struct in6_pktinfo){reached.v6.sin6_addr, LOOPBACK_INDEX};
    }
    size_t size = MIN(CMSG_ALIGN(control.length), room);
    if (control.length && control.length <= room && guest_write(guest, place, &control, size))
        guest_write(guest, FIELD(header, msg_controllen), &size, sizeof size);
}

long datagrams_finish(const struct guest *guest, const struct socket *socket,
                      const struct guest_step *step, long result)
{
    const struct call *call = &step->asked;
    const long *argument = call->argument;
    if (step->first.number == NO_CALL)
        return -ENETUNREACH;
    struct address client = address_of_client(&socket->local);
    if (call->number == SYS_recvfrom)
        address_give(&client, guest, argument[4], step->address_room, argument[5]);
    struct msghdr header;
    if (step->first.number != SYS_recvmsg ||
        !guest_read(guest, argument[1], &header, sizeof header))
        return result;
    if (header.msg_name)
        address_give(&client, guest, (long)header.msg_name, step->address_room,
                     FIELD(argument[1], msg_namelen));
    give_destination(guest, socket, argument[1], (long)header.msg_control, step->control_room);
    if (call->number == SYS_recvmsg)
        return result;
    unsigned length = (unsigned)result;
    guest_write(guest, argument[1] + (long)offsetof(struct mmsghdr, msg_len), &length,
                sizeof length);
    return 1;
}
