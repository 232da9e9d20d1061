/* streams.h: the pipes, socket pairs, event counters and epoll sets that the target made for its
 * own use before the snapshot. Forks would share what is in them, and a pipe that the original
 * holds open would never end. So each run gets new ones. */
#pragma once

void streams_snapshot(void);
/* In a worker, with the snapshot's descriptors in place. */
void streams_renew(void);
