#include "forkserver/agent/net/peers.h"

#include <poll.h>

#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/real_io.h"
#include "forkserver/common/parcel.h"

static struct sockets initial PLACED(large);
static size_t service = SOCKET_LIMIT;
static int held[SOCKET_LIMIT]; /* the peers that this process has, by index; 0 for none */
static size_t held_end;
static int mail[2]; /* children send to the second */
/* Whatever a run leaves in these has to go: the mail, and both ends of the snapshot's pairs. */
static struct pollfd lasting[1 + 2 * SOCKET_LIMIT];
static size_t lasting_count;
static bool is_used = true; /* by the last run, or by another worker */
static uint64_t first_inodes[SYS_FIRST_HIDDEN];

/* What a child sends: the index of a socket, with its peer. */
static void wrap(struct parcel *parcel, size_t index, int fd)
{
    *parcel = parcel_at((uintptr_t)parcel, sizeof index, fd);
    parcel->label = index;
}

static uint64_t inode_at(int fd)
{
    struct stat status = {0};
    sys(SYS_fstat, fd, &status);
    return S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

uint64_t peers_inode_of(int fd)
{
    const struct descriptor *descriptor = descriptors_get(fd);
    bool is_real = descriptor ? !descriptor->is_virtual : fd >= SYS_FIRST_HIDDEN;
    return is_real ? inode_at(fd) : 0;
}

uint64_t peers_first_inode_of(int fd)
{
    return (unsigned)fd < SYS_FIRST_HIDDEN ? first_inodes[fd] : 0;
}

/* Make a pair for `socket`. Returns the target's end or -errno, and hides the other in `*peer`. */
static long make_pair(struct socket *socket, int flags, int *peer)
{
    int ends[2] = {-1, -1};
    long result = sys(SYS_socketpair, AF_UNIX, socket_pair_type(socket) | flags, 0, ends);
    if (result < 0)
        return result;
    socket->inode = inode_at(ends[0]);
    *peer = sys_hide(ends[1]);
    return ends[0];
}

static void hold(size_t index, int peer)
{
    if (held[index] > 0)
        sys(SYS_close, held[index]);
    held[index] = peer;
    held_end = MAX(held_end, index + 1);
}

static void note_lasting(int fd)
{
    lasting[lasting_count++] = (struct pollfd){fd, POLLIN};
}

static void copy_timeouts(int from, long to)
{
    static const int names[] = {SO_RCVTIMEO, SO_SNDTIMEO};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct timeval time = {0};
        sys(SYS_getsockopt, from, SOL_SOCKET, names[i], &time, &(socklen_t){sizeof time});
        sys(SYS_setsockopt, to, SOL_SOCKET, names[i], &time, sizeof time);
    }
}

/* `fd` is the first descriptor that the snapshot has of `old`. */
static long adopt(const struct socket *old, int fd)
{
    size_t index = initial.count++;
    struct socket *socket = &initial.items[index];
    *socket = *old;
    long end = make_pair(socket, 0, &held[index]);
    if (end < 0)
        return end;
    sys(SYS_fcntl, end, F_SETFL, sys(SYS_fcntl, fd, F_GETFL));
    copy_timeouts(fd, end);
    /* An epoll set would forget the descriptor along with the old socket. */
    sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, SYS_FIRST_HIDDEN);
    for (int copy = fd; copy < SYS_FIRST_HIDDEN; copy++) {
        if (inode_at(copy) != old->inode)
            continue;
        sys(SYS_dup3, end, copy, sys(SYS_fcntl, copy, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
        first_inodes[copy] = socket->inode;
    }
    note_lasting(sys_hide(end));
    note_lasting(held[index]);
    if (old->inode == STARTED->service)
        service = index;
    return 0;
}

long peers_snapshot(void)
{
    sys(SYS_close, DOOR_FD);
    long result = sys(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET, 0, mail);
    if (result < 0)
        return result;
    for (size_t i = 0; i < COUNT_OF(mail); i++)
        mail[i] = sys_hide(mail[i]);
    note_lasting(mail[0]);
    initial.ports_given = STARTED->sockets.ports_given;
    for (int fd = 0; fd < SYS_FIRST_HIDDEN && !result; fd++) {
        const struct socket *old = sockets_find((struct sockets *)&STARTED->sockets, inode_at(fd));
        if (old)
            result = adopt(old, fd);
    }
    return result;
}

static void collect_mail(void)
{
    for (;;) {
        struct parcel parcel;
        wrap(&parcel, 0, -1);
        if (sys(SYS_recvmsg, mail[0], &parcel.header, MSG_DONTWAIT) <= 0)
            return;
        int peer = sys_hide(parcel.control.fd);
        if (parcel.label < SOCKET_LIMIT && parcel.label >= initial.count)
            hold(parcel.label, peer);
    }
}

static void empty_lasting(void)
{
    if (sys(SYS_poll, lasting, lasting_count, 0) <= 0)
        return;
    /* An empty datagram reads as the end would, so only another look tells when all are gone. */
    for (struct pollfd *end = lasting; end < lasting + lasting_count; end++)
        while (end->revents == POLLIN) {
            uint8_t bytes[256];
            sys(SYS_recvfrom, end->fd, bytes, sizeof bytes, MSG_DONTWAIT);
            sys(SYS_poll, end, 1, 0);
        }
}

void peers_begin_run(void)
{
    memcpy(SOCKETS, &initial, (size_t)((char *)&initial.items[initial.count] - (char *)&initial));
    for (; held_end > initial.count; held_end--)
        hold(held_end - 1, 0);
    if (is_used)
        empty_lasting();
    is_used = false;
}

void peers_leave_program(void)
{
    memcpy(SERVED->mail, mail, sizeof mail);
    sys(SYS_fcntl, mail[1], F_SETFD, 0);
    if (agent.child)
        return;
    sys(SYS_fcntl, mail[0], F_SETFD, 0);
    each_socket (socket, SOCKETS) {
        socket->peer = peers_get(socket);
        sys(SYS_fcntl, socket->peer, F_SETFD, 0);
    }
}

void peers_begin_program(void)
{
    memcpy(mail, SERVED->mail, sizeof mail);
    each_socket (socket, SOCKETS)
        if (!agent.child)
            hold((size_t)(socket - SOCKETS->items), MAX(socket->peer, 0));
}

void peers_note_use(void)
{
    is_used = true;
}

int peers_service_descriptor(void)
{
    int found = -1, count = 0;
    for (int fd = 0; service < SOCKET_LIMIT && fd < SYS_FIRST_HIDDEN; fd++) {
        if (first_inodes[fd] == initial.items[service].inode) {
            found = fd;
            count++;
        }
    }
    return count == 1 ? found : -1;
}

struct socket *peers_service(void)
{
    return service < SOCKET_LIMIT ? &SOCKETS->items[service] : NULL;
}

int peers_get(const struct socket *socket)
{
    size_t index = (size_t)(socket - SOCKETS->items);
    if (!held[index])
        collect_mail();
    return held[index] ? held[index] : -1;
}

long peers_send(const struct socket *socket, struct bytes bytes)
{
    return sys(SYS_sendto, peers_get(socket), bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

long peers_make(struct socket *socket, int flags)
{
    size_t index = (size_t)(socket - SOCKETS->items);
    int peer = -1;
    long fd = make_pair(socket, flags, &peer);
    if (fd < 0)
        return fd;
    hold(index, peer);
    if (agent.child) {
        struct parcel parcel;
        wrap(&parcel, index, peer);
        sys(SYS_sendmsg, mail[1], &parcel.header, MSG_DONTWAIT);
    }
    return fd;
}

long peers_create(struct socket *socket, int flags)
{
    return descriptors_add(peers_make(socket, flags),
                           (struct descriptor){&stream_kind, .own_object = true});
}

bool peers_is_closed(const struct socket *socket)
{
    return sys(SYS_poll, &(struct pollfd){peers_get(socket)}, 1, 0) > 0;
}

bool peers_release(const struct network *network, struct socket *socket)
{
    (void)network;
    return held[socket - SOCKETS->items] && !socket->accepted && peers_is_closed(socket);
}
