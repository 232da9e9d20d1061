/* streams.h: the pipes, socket pairs, event counters and epoll sets that the target made for its
 * own use before the snapshot. Forks would share what is in them, and a pipe that the snapshot
 * process holds open would never end. So each run gets new ones. */
#pragma once
#include <sys/epoll.h>

#include "util/base.h"

#define STREAMS_MEMBER_LIMIT 128

struct streams_member {
    int fd;
    struct epoll_event event;
};

void streams_snapshot(void);
/* In a worker, with the snapshot's descriptors in place. */
void streams_renew(void);
/* Whether each run gets a new object behind this descriptor of the snapshot. */
bool streams_are_renewed(int fd);
/* Say whether this run has left them all alone so far, so that the next can have the same. */
void streams_spare(bool untouched);

/* Whether the kernel's descriptor is an epoll set. */
bool streams_is_poller(int fd);
/* Returns how many that has. */
size_t streams_list_members(int fd, struct streams_member members[STREAMS_MEMBER_LIMIT]);
