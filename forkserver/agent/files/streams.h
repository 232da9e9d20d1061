/* streams.h: the pipes, socket pairs, event counters and epoll sets that the target made for its
 * own use before the snapshot. Forks would share what is in them, and a pipe that the snapshot
 * process holds open would never end. So each run gets new ones. */
#pragma once
#include <stdbool.h>

void streams_snapshot(void);
/* In a worker, with the snapshot's descriptors in place. */
void streams_renew(void);
/* Whether each run gets a new object behind this descriptor of the snapshot. */
bool streams_are_renewed(int fd);
