#include "forkserver/awaited.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/file.h"

#define NESTING_LIMIT 4

/* Add `fd`, or its members if it is an epoll set. */
static void add(descriptor_list *list, pid_t tid, int fd, int depth)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/fdinfo/%d", tid, fd);
    AUTO_FREE char *text = NULL;
    if (file_read(path, MIB, &text, NULL, &(struct error){0}))
        return;
    char *line = strstr(text, "\ntfd:");
    if (!line)
        array_push(list, fd);
    for (; line && depth < NESTING_LIMIT; line = strstr(line, "\ntfd:")) {
        int member = (int)strtol(strchr(line, ':') + 1, &line, 10);
        const char *events = strchr(line, ':');
        if (events && strtoul(events + 1, NULL, 16) & EPOLLIN)
            add(list, tid, member, depth + 1);
    }
}

static void add_polled(descriptor_list *list, pid_t tid, const long *argument)
{
    struct pollfd entry;
    for (size_t i = 0; i < MIN((unsigned)argument[1], FD_SETSIZE); i++)
        if (tracee_read(tid, (uint64_t)argument[0] + i * sizeof entry, &entry, sizeof entry) &&
            entry.events & (POLLIN | POLLRDNORM))
            add(list, tid, entry.fd, 0);
}

static void add_selected(descriptor_list *list, pid_t tid, const long *argument)
{
    int count = MIN(MAX((int)argument[0], 0), FD_SETSIZE);
    fd_set set = {0};
    tracee_read(tid, (uint64_t)argument[1], &set, ((size_t)count + 7) / 8);
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &set))
            add(list, tid, fd, 0);
}

descriptor_list awaited_descriptors(pid_t tid, const struct call *call)
{
    descriptor_list list = {0};
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        array_push(&list, (int)call->argument[0]);
        break;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        add(&list, tid, (int)call->argument[0], 0);
        break;
    case SYS_poll:
    case SYS_ppoll:
        add_polled(&list, tid, call->argument);
        break;
    case SYS_select:
    case SYS_pselect6:
        add_selected(&list, tid, call->argument);
        break;
    default:
        break;
    }
    return list;
}
