/* peers.h: the pairs that stand for a server's sockets (common/sockets.h), inside the target.
 *
 * The worker plays the client, so it holds the peers. A process that the run has started sends it
 * those of the sockets that it makes. */
#pragma once
#include "forkserver/agent/net/shared.h"
#include "forkserver/common/network.h"

/* Give each socket of the start-up a new pair, which no other process has. Returns 0 or -errno. */
long peers_snapshot(void);
/* Also clears away what the last run has left. */
void peers_begin_run(void);

/* Before execve(), and in the agent that comes with the new program. */
void peers_leave_program(void);
void peers_begin_program(void);

/* This run may leave something in the snapshot's pairs. */
void peers_note_use(void);

/* The socket of the snapshot that takes the input, or NULL. */
struct socket *peers_service(void);
/* Its descriptor in the snapshot, or -1 unless there is just one. */
int peers_service_descriptor(void);

/* The inode of the socket behind a descriptor, or 0: now, and in the snapshot. */
uint64_t peers_inode_of(int fd);
uint64_t peers_first_inode_of(int fd);

/* Make a pair for `socket`. Returns the kernel's descriptor of the server's end, or -errno. */
long peers_make(struct socket *socket, int flags);
/* The same, and give that end to the target. */
long peers_create(struct socket *socket, int flags);
bool peers_release(const struct network *network, struct socket *socket);

/* The rest are for the worker. This gives its descriptor of the peer, or -1. */
int peers_get(const struct socket *socket);
long peers_send(const struct socket *socket, struct bytes bytes);
/* Whether the server has closed it. */
bool peers_is_closed(const struct socket *socket);
