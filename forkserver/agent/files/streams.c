#include "forkserver/agent/files/streams.h"

#include <poll.h>
#include <sys/socket.h>

#include "forkserver/agent/base/agent.h"

#define COUNTER_READS 65536 /* a semaphore gives 1 at a time */

static struct stream {
    enum kind {
        NONE,
        PIPE,
        SOCKET,
        COUNTER,
        POLLER,
    } kind;
    int fd, copy;
    int flags, exec_flag;
    int end;        /* of a pair: 0 or 1 */
    bool leads;     /* the first descriptor of end 0, for which the pair is made */
    uint64_t pair;  /* the inode of end 0 */
    uint64_t value; /* a counter's count, or a socket's type */
    size_t first_member, member_count; /* a poller's, in all_members */
} streams[SYS_FIRST_HIDDEN] PLACED(large);
static struct streams_member all_members[32 * STREAMS_MEMBER_LIMIT] PLACED(large);
static size_t count;
static bool is_spared;

#define each_stream(stream)                                                                        \
    for (struct stream * (stream) = streams; (stream) < streams + count; (stream)++)

static int poll_now(int fd)
{
    struct pollfd state = {fd, POLLIN};
    sys(SYS_poll, &state, 1, 0);
    return state.revents;
}

static uint64_t drain_counter(int fd)
{
    uint64_t total = 0, value = 0;
    for (int i = 0; i < COUNTER_READS && poll_now(fd) & POLLIN; i++)
        total += sys(SYS_read, fd, &value, sizeof value) > 0 ? value : 0;
    return total;
}

static void set_counter(const struct stream *stream)
{
    drain_counter(stream->copy);
    if (stream->value)
        sys(SYS_write, stream->copy, &stream->value, sizeof stream->value);
}

/* Whether this process made the socket with socketpair(), and nothing waits in it. */
static bool is_own_socket(int fd)
{
    struct ucred peer = {0};
    struct sockaddr name;
    socklen_t peer_size = sizeof peer, name_size = sizeof name;
    sys(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size);
    sys(SYS_getpeername, fd, &name, &name_size);
    return peer.pid == agent.shown_pid && name_size == sizeof name.sa_family && !poll_now(fd);
}

static enum kind kind_of(int fd)
{
    char path[32], link[32] = "";
    sys_descriptor_path(path, fd);
    sys(SYS_readlink, path, link, sizeof link - 1);
    if (sys_after(link, "socket:"))
        return is_own_socket(fd) ? SOCKET : NONE;
    return sys_after(link, "pipe:")                    ? PIPE
           : sys_after(link, "anon_inode:[eventfd]")   ? COUNTER
           : sys_after(link, "anon_inode:[eventpoll]") ? POLLER
                                                       : NONE;
}

static struct stream *find_end(enum kind kind, uint64_t pair, int end)
{
    each_stream (stream)
        if (stream->kind == kind && stream->pair == pair && stream->end == end)
            return stream;
    return NULL;
}

/* A pair whose other end is in another process has no leader, and stays as it is. */
static void match_pairs(void)
{
    each_stream (stream) {
        /* The kernel numbers the two sockets of a pair one after the other. */
        bool second = stream->kind == SOCKET && find_end(SOCKET, stream->pair - 1, 0);
        stream->pair -= second;
        stream->end |= second;
    }
    each_stream (stream) {
        bool ended = stream->kind == PIPE && poll_now(stream->fd) & POLLHUP;
        stream->leads = stream == find_end(stream->kind, stream->pair, 0) &&
                        (ended || find_end(stream->kind, stream->pair, 1));
    }
}

/* Another process would take only the first run's output from a pipe, and then close it. */
static void discard_piped_output(void)
{
    for (int fd = 1; fd <= 2 && !ORDERS->shows_output; fd++) {
        struct stat status = {0};
        if (sys(SYS_fstat, fd, &status) || !S_ISFIFO(status.st_mode) ||
            find_end(PIPE, status.st_ino, 0))
            continue;
        long null = sys(SYS_open, "/dev/null", O_WRONLY);
        sys(SYS_dup2, null, fd);
        sys(SYS_close, null);
    }
}

void streams_snapshot(void)
{
    size_t members = 0;
    for (int fd = 0; fd < SYS_FIRST_HIDDEN; fd++) {
        struct stat status = {0};
        enum kind kind = sys(SYS_fstat, fd, &status) ? NONE : kind_of(fd);
        if (!kind)
            continue;
        struct stream *stream = &streams[count++];
        *stream = (struct stream){
            .kind = kind,
            .fd = fd,
            .copy = (int)sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, SYS_FIRST_HIDDEN),
            .flags = (int)sys(SYS_fcntl, fd, F_GETFL),
            .exec_flag = sys(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0,
            .pair = status.st_ino,
        };
        stream->end = kind == PIPE && stream->flags & O_ACCMODE;
        if (kind == SOCKET)
            sys(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &stream->value, &(socklen_t){sizeof(int)});
        if (kind == POLLER && members + STREAMS_MEMBER_LIMIT <= COUNT_OF(all_members)) {
            stream->first_member = members;
            members += stream->member_count = streams_list_members(fd, all_members + members);
        }
        if (kind == COUNTER) {
            stream->value = drain_counter(fd);
            set_counter(stream);
        }
    }
    match_pairs();
    discard_piped_output();
}

static void install(const struct stream *stream, long fd)
{
    sys(SYS_fcntl, fd, F_SETFL, stream->flags);
    if (sys(SYS_dup3, fd, stream->fd, stream->exec_flag) < 0)
        agent_replace_worker(REPLACE_DESCRIPTORS);
}

static void renew_pair(const struct stream *leader)
{
    int ends[2] = {-1, -1};
    if (leader->kind == SOCKET) {
        sys(SYS_socketpair, AF_UNIX, leader->value, 0, ends);
    } else {
        sys(SYS_pipe2, ends, 0);
        sys(SYS_fcntl, ends[1], F_SETPIPE_SZ, sys(SYS_fcntl, leader->copy, F_GETPIPE_SZ));
        sys(SYS_tee, leader->copy, ends[1], INT32_MAX, SPLICE_F_NONBLOCK);
    }
    each_stream (stream)
        if (stream->kind == leader->kind && stream->pair == leader->pair)
            install(stream, ends[stream->end]);
    sys(SYS_close, ends[0]);
    sys(SYS_close, ends[1]);
}

bool streams_is_poller(int fd)
{
    return kind_of(fd) == POLLER;
}

size_t streams_list_members(int fd, struct streams_member members[STREAMS_MEMBER_LIMIT])
{
    char path[40] = "/proc/self/fdinfo/", listing[8 * KIB];
    sys_format_number(path + strlen(path), (unsigned)fd);
    sys_read_text(path, listing, sizeof listing);
    size_t found = 0;
    for (const char *text = listing; *text && found < STREAMS_MEMBER_LIMIT; text += *text != '\0') {
        if (!sys_after(text, "tfd:"))
            continue;
        struct streams_member *member = &members[found++];
        member->fd = (int)sys_parse_field(&text, ':', 10);
        member->event.events = (uint32_t)sys_parse_field(&text, ':', 16);
        member->event.data.u64 = sys_parse_field(&text, ':', 16);
    }
    return found;
}

static void renew_poller(const struct stream *stream)
{
    const struct streams_member *members = all_members + stream->first_member;
    long poller = sys(SYS_epoll_create1, 0);
    for (size_t i = 0; i < stream->member_count; i++)
        sys(SYS_epoll_ctl, poller, EPOLL_CTL_ADD, members[i].fd, &members[i].event);
    install(stream, poller);
    sys(SYS_close, poller);
}

void streams_spare(bool untouched)
{
    is_spared = untouched;
}

void streams_renew(void)
{
    if (is_spared)
        return;
    each_stream (stream) {
        if (stream->leads)
            renew_pair(stream);
        else if (stream->kind == COUNTER)
            set_counter(stream);
    }
    each_stream (stream)
        if (stream->kind == POLLER)
            renew_poller(stream);
}

bool streams_are_renewed(int fd)
{
    each_stream (stream) {
        const struct stream *first = find_end(stream->kind, stream->pair, 0);
        if (stream->fd == fd)
            return stream->kind == POLLER || (first && first->leads);
    }
    return false;
}
