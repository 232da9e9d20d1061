#include "forkserver/agent/net/polling.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/streams.h"

#define WATCH_LIMIT 16
#define POLL_LIMIT  64
#define UNASKED     (POLLHUP | POLLERR)
#define UNKNOWN     UINT32_MAX

static struct inherited {
    bool is_quiet, is_nonblocking, is_poller;
} inherited[SYS_FIRST_HIDDEN];

/* The wire in an epoll set. */
static struct watches {
    size_t count;
    struct watch {
        int poller, fd;
        struct epoll_event event;
        bool is_new;   /* the kernel does not have it */
        bool has_edge; /* since it was last reported */
    } items[WATCH_LIMIT];
} initial, watches;

#define each_watch(watch)                                                                          \
    for (struct watch * (watch) = watches.items; (watch) < watches.items + watches.count; (watch)++)

static bool add_members(int poller, int service)
{
    struct streams_member members[STREAMS_MEMBER_LIMIT];
    size_t count = streams_list_members(poller, members);
    for (const struct streams_member *member = members; member < members + count; member++) {
        if (member->fd >= SYS_FIRST_HIDDEN || inherited[member->fd].is_poller)
            return false;
        if (member->fd != service)
            continue;
        if (initial.count == WATCH_LIMIT || member->event.events & EPOLLONESHOT)
            return false;
        initial.items[initial.count++] = (struct watch){poller, service, member->event};
    }
    return true;
}

bool polling_snapshot(int service)
{
    for (int fd = 0; fd < SYS_FIRST_HIDDEN; fd++) {
        long flags = sys(SYS_fcntl, fd, F_GETFL);
        struct pollfd state = {fd, POLLIN};
        if (flags >= 0)
            inherited[fd] = (struct inherited){!sys(SYS_poll, &state, 1, 0), flags & O_NONBLOCK,
                                               streams_is_poller(fd)};
    }
    for (int fd = 0; fd < SYS_FIRST_HIDDEN; fd++)
        if (inherited[fd].is_poller && !add_members(fd, service))
            return false;
    return true;
}

void polling_begin_run(void)
{
    memcpy(&watches, &initial,
           offsetof(struct watches, items) + initial.count * sizeof(struct watch));
}

static bool is_inherited_stream(int fd)
{
    const struct descriptor *descriptor = descriptors_get(fd);
    return descriptor && descriptor->kind->may_block && !descriptor->changed;
}

bool polling_is_quiet(int fd)
{
    return is_inherited_stream(fd) && inherited[fd].is_quiet && !inherited[fd].is_poller;
}

bool polling_is_nonblocking(int fd)
{
    return inherited[fd].is_nonblocking;
}

/* Those of `wanted` that have come, or UNKNOWN. */
static unsigned events_of(int fd, unsigned wanted)
{
    if (fd < 0)
        return 0;
    if (wire_carries(fd) || fd == wire.listener)
        return wire_events(fd) & (wanted | UNASKED);
    return polling_is_quiet(fd) && !(wanted & (POLLOUT | POLLWRNORM)) ? 0 : UNKNOWN;
}

static long answer_poll(const long *argument)
{
    struct pollfd entries[POLL_LIMIT];
    size_t count = (unsigned)argument[1];
    if (!count || count > POLL_LIMIT ||
        sys_copy(entries, (void *)argument[0], count * sizeof *entries))
        return NO_ANSWER;
    long ready = 0;
    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        unsigned events = events_of(entry->fd, (uint16_t)entry->events);
        if (events == UNKNOWN)
            return NO_ANSWER;
        entry->revents = (short)events;
        ready += events != 0;
    }
    return sys_give(argument[0], entries, count * sizeof *entries) ?: ready;
}

static size_t set_size(const long *argument)
{
    return ROUND_UP((unsigned)argument[0], 64) / 8;
}

static long answer_select(const long *argument)
{
    static const unsigned wanted[] = {POLLIN, POLLOUT, POLLPRI};
    uint64_t sets[COUNT_OF(wanted)][FD_SETSIZE / 64];
    size_t size = set_size(argument);
    if (!size || size > sizeof *sets)
        return NO_ANSWER;
    long ready = 0;
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        if (argument[1 + i] && sys_copy(sets[i], (void *)argument[1 + i], size))
            return NO_ANSWER;
        for (size_t word = 0; argument[1 + i] && word < size / sizeof **sets; word++) {
            uint64_t asked = sets[i][word];
            for (sets[i][word] = 0; asked; asked &= asked - 1) {
                int bit = __builtin_ctzl(asked), fd = (int)word * 64 + bit;
                unsigned events = fd < (int)argument[0] ? events_of(fd, wanted[i]) : 0;
                if (events == UNKNOWN)
                    return NO_ANSWER;
                bool has_come = events & wanted[i];
                sets[i][word] |= (uint64_t)has_come << bit;
                ready += has_come;
            }
        }
    }
    for (size_t i = 0; ready && i < COUNT_OF(sets); i++)
        if (argument[1 + i])
            sys_give(argument[1 + i], sets[i], size);
    return ready;
}

void polling_give_up(const struct call *call)
{
    static const fd_set none;
    for (int i = 1; i <= 3 && (call->number == SYS_select || call->number == SYS_pselect6); i++)
        if (call->argument[i])
            sys_give(call->argument[i], &none, set_size(call->argument));
}

static bool is_poller(int fd)
{
    return is_inherited_stream(fd) && inherited[fd].is_poller;
}

static long answer_epoll_wait(const long *argument)
{
    if (!is_poller((int)argument[0]) || (int)argument[2] <= 0)
        return NO_ANSWER;
    struct epoll_event *given = (struct epoll_event *)argument[1];
    long count = 0;
    each_watch (watch) {
        struct epoll_event event = watch->event;
        bool is_armed = event.events & UNASKED && (watch->has_edge || !(event.events & EPOLLET));
        if (watch->poller != (int)argument[0] || !is_armed || count == (int)argument[2])
            continue;
        watch->has_edge = false;
        event.events &= wire_events(watch->fd);
        if (!event.events)
            continue;
        if (watch->event.events & EPOLLONESHOT)
            watch->event.events = EPOLLONESHOT;
        if (sys_copy(&given[count++], &event, sizeof event))
            return -EFAULT;
    }
    return count;
}

static long answer_epoll_ctl(const long *argument)
{
    struct watch wanted = {(int)argument[0], (int)argument[2], .is_new = true, .has_edge = true};
    int operation = (int)argument[1];
    if (!is_poller(wanted.poller) || wanted.fd < 0 || wanted.fd != wire.fd ||
        !wire.socket->accepted)
        return NO_ANSWER;
    struct watch *place = watches.items, *end = watches.items + watches.count;
    while (place < end && (place->poller != wanted.poller || place->fd != wanted.fd))
        place++;
    if ((place == end) != (operation == EPOLL_CTL_ADD) || place == watches.items + WATCH_LIMIT)
        return NO_ANSWER;
    if (operation == EPOLL_CTL_DEL) {
        *place = watches.items[--watches.count];
        return 0;
    }
    if (sys_copy(&wanted.event, (void *)argument[3], sizeof wanted.event))
        return NO_ANSWER;
    wanted.event.events |= UNASKED;
    *place = wanted;
    watches.count += place == end;
    return 0;
}

long polling_answer(const struct call *call)
{
    switch (call->number) {
    case SYS_poll:
    case SYS_ppoll:
        return answer_poll(call->argument);
    case SYS_select:
    case SYS_pselect6:
        return answer_select(call->argument);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return answer_epoll_wait(call->argument);
    case SYS_epoll_ctl:
        return answer_epoll_ctl(call->argument);
    default:
        return NO_ANSWER;
    }
}

void polling_note_edge(void)
{
    each_watch (watch)
        watch->has_edge = true;
}

bool polling_has_connection(void)
{
    return watches.count > initial.count;
}

void polling_forget_connection(void)
{
    /* Those of the connection come after the snapshot's. */
    watches.count = initial.count;
}

void polling_make_real(void)
{
    each_watch (watch)
        if (watch->is_new)
            sys(SYS_epoll_ctl, watch->poller, EPOLL_CTL_ADD, watch->fd, &watch->event);
}
