/* server_route.h: inputs as the messages of a client (docs/servers.md). The snapshot is taken where
 * the server has started and waits for one (conversation.h). */
#pragma once
#include "forkserver/route.h"
#include "forkserver/server/service.h"

extern const struct route server_route;

/* Start the command to learn whether it is a server; with a `port`, it has to be. If so, put
 * `target` on this route. It then borrows `port`, which is filled with the service that is chosen.
 */
int server_route_choose(struct target *target, char port[SERVICE_TEXT_SIZE], uint64_t timeout_ns,
                        const volatile sig_atomic_t *stop, struct error *error);
