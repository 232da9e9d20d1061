/* polling.h: poll, select and epoll while the wire is virtual (shortcut.h). Nothing else that the
 * server waits for can have become ready by then: it was all quiet at the snapshot, and any call
 * that could stir it ends the shortcut. */
#pragma once
#include "forkserver/agent/net/wire.h"

/* Returns whether the snapshot's epoll sets allow all this. `service` is its descriptor. */
bool polling_snapshot(int service);
void polling_begin_run(void);

/* Whether a descriptor of the snapshot has nothing to read, and whether a read would say so. */
bool polling_is_quiet(int fd);
bool polling_is_nonblocking(int fd);

/* The result of a call that polls, with a time limit of zero, or of epoll_ctl(). NO_ANSWER for any
 * other call, and for one that needs the kernel. A result of 0 leaves the arguments as they are. */
long polling_answer(const struct call *call);
/* That result is final. */
void polling_give_up(const struct call *call);

/* Something new has happened on the wire. */
void polling_note_edge(void);
/* Whether some set has the connection. */
bool polling_has_connection(void);
/* It has been closed. */
void polling_forget_connection(void);

/* After wire_make_real(). */
void polling_make_real(void);
