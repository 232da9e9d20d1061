/* endpoints.h: closes the ways to other processes that namespaces leave open. A read-only mount
 * stops no write to a FIFO and no call to a Unix socket, and some kinds of socket ignore network
 * namespaces. The target's own FIFOs and sockets are those on its writable mounts.
 *
 * Landlock does what it can of this. For the rest, a seccomp filter has the first process of the
 * namespaces check each call that could lead to a FIFO or a socket. */
#pragma once
#include "forkserver/sandbox/mounts.h"

/* Close them for the calling process and its later children. The calls to be checked then wait for
 * an answer on `*listener`, unless that is -1; so the caller must make none of them itself. */
int endpoints_close(const struct plan *plan, const struct view *view, int *listener,
                    struct error *error);

/* Answer one. */
void endpoints_answer(int listener);
